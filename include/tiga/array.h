// Views of the caller's own memory. Tiga neither owns nor copies the fields that it works on.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

#include "tiga/dtype.h"

namespace tiga::api {

/// The C++ types that have a DType.
template <typename T>
concept Element = std::same_as<T, bool> || std::same_as<T, std::uint8_t> ||
                  (std::signed_integral<T> && sizeof(T) <= 8) || std::same_as<T, float> ||
                  std::same_as<T, double>;

/// A span, or a named vector or array. A temporary vector would not outlive its view.
template <typename Range>
concept Elements = std::ranges::contiguous_range<Range> && std::ranges::borrowed_range<Range> &&
                   Element<std::ranges::range_value_t<Range>>;

template <typename Range>
concept MutableElements =
    Elements<Range> && std::ranges::output_range<Range, std::ranges::range_value_t<Range>>;

template <typename T>
concept Number = std::is_arithmetic_v<T>;

/// As in Python, a number is a float64, an int64 or a bool.
template <Number T>
using Widened = std::conditional_t<std::floating_point<T>, double,
                                   std::conditional_t<std::same_as<T, bool>, bool, std::int64_t>>;

}  // namespace tiga::api

namespace tiga::v1 {

template <api::Element T>
constexpr DType dtype_of() {
  if (std::same_as<T, bool>) return DType::Bool;
  if (std::same_as<T, std::uint8_t>) return DType::U8;
  if (std::floating_point<T>) return sizeof(T) == 4 ? DType::F32 : DType::F64;
  return std::array{DType::I8, DType::I16, DType::I32, DType::I64}[std::countr_zero(sizeof(T))];
}

/// The extents of an array's axes.
class Shape {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;
  static constexpr std::size_t kMaxAxes = 8;

  Shape() = default;
  explicit Shape(std::span<const std::int64_t> extents);
  Shape(std::initializer_list<std::int64_t> extents) : Shape(std::span(extents)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const_iterator begin() const { return extents_.data(); }
  [[nodiscard]] const_iterator end() const { return begin() + size_; }
  /// An axis that it lacks is an index error.
  std::int64_t operator[](std::size_t axis) const;
  bool operator==(const Shape&) const = default;

 private:
  std::array<std::int64_t, kMaxAxes> extents_{};
  std::size_t size_ = 0;
};

// NOLINTBEGIN(misc-explicit-constructor, bugprone-forwarding-reference-overload): a vector goes
// wherever an array does.

/// A dense, row-major array to be read. The memory must outlive the view.
class Array {
 public:
  /// Of one axis.
  template <api::Elements Range>
  Array(Range&& elements) : Array(elements, {std::ranges::ssize(elements)}) {}
  /// The shape must hold exactly these elements.
  template <api::Elements Range>
  Array(Range&& elements, const Shape& shape)
      : Array(std::ranges::data(elements), dtype_of<std::ranges::range_value_t<Range>>(), shape) {
    require_size(std::ranges::ssize(elements));
  }
  /// For half floats, and other libraries' tensors. Nothing can check that the memory is there.
  /// The view and its copies keep `owner` alive.
  Array(const void* data, DType dtype, const Shape& shape, std::shared_ptr<const void> owner = {});
  /// A number, with no axes. This one view holds its own element.
  template <api::Number T>
  Array(T number) : dtype_(dtype_of<api::Widened<T>>()) {
    const auto widened = static_cast<api::Widened<T>>(number);
    std::memcpy(number_.data(), &widened, sizeof widened);
  }

  [[nodiscard]] const void* data() const { return data_ != nullptr ? data_ : &number_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// The elements, which must be of this type.
  template <api::Element T>
  [[nodiscard]] std::span<const T> as() const {
    require_dtype(dtype_of<T>());
    return {static_cast<const T*>(data()), static_cast<std::size_t>(size_)};
  }

 private:
  void require_size(std::int64_t size) const;
  void require_dtype(DType dtype) const;

  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
  alignas(8) std::array<std::byte, 8> number_{};
  Shape shape_;
  std::int64_t size_ = 1;
  DType dtype_;
};

/// One to be written.
class MutableArray : public Array {
 public:
  template <api::MutableElements Range>
  MutableArray(Range&& elements) : Array(elements) {}
  template <api::MutableElements Range>
  MutableArray(Range&& elements, const Shape& shape) : Array(elements, shape) {}
  MutableArray(void* data, DType dtype, const Shape& shape) : Array(data, dtype, shape) {}
};

/// An argument that is given in braces, or as a vector.
template <typename T>
struct List : std::span<const T> {
  List(std::initializer_list<T> items) : std::span<const T>(items) {}
  List(const std::vector<T>& items) : std::span<const T>(items) {}
};

// NOLINTEND(misc-explicit-constructor, bugprone-forwarding-reference-overload)

}  // namespace tiga::v1
