// Arrays of node ids, edge ids and offsets, whose width is chosen at run time: 32-bit indices halve
// what a traversal reads, and 64-bit ones remove the limit on size.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "support/dtype.h"

namespace tiga {

/// Zeros that follow every IndexArray, so that kernels read and prefetch past its end unclamped.
inline constexpr std::int64_t kIndexPadding = 128;
/// A cache line, and the widest vector.
inline constexpr std::int64_t kIndexAlignment = 64;
/// Indices in one task of a streaming pass: tens of microseconds, well above the cost of a task.
inline constexpr std::int64_t kIndexGrain = std::int64_t{1} << 16;

/// A view of I32 or I64 indices. `Void` is `const void` to read them and `void` to write them.
template <typename Void>
class BasicIndexSpan {
  template <typename Index>
  using Element = std::conditional_t<std::is_const_v<Void>, const Index, Index>;

 public:
  BasicIndexSpan() = default;
  BasicIndexSpan(Void* data, std::int64_t size, DType dtype)
      : data_(data), size_(size), dtype_(dtype) {}
  BasicIndexSpan(std::span<Element<std::int32_t>> ids)  // NOLINT(misc-explicit-constructor)
      : BasicIndexSpan(ids.data(), std::ssize(ids), DType::I32) {}
  BasicIndexSpan(std::span<Element<std::int64_t>> ids)  // NOLINT(misc-explicit-constructor)
      : BasicIndexSpan(ids.data(), std::ssize(ids), DType::I64) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] Void* data() const { return data_; }
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// The elements, for a caller that knows their type.
  template <typename Index>
  [[nodiscard]] Element<Index>* as() const {
    return static_cast<Element<Index>*>(data_);
  }

  /// Calls `use` with a typed pointer to the elements. Loops belong inside it.
  template <typename Use>
  decltype(auto) visit(const Use& use) const {
    return dtype_ == DType::I32 ? use(as<std::int32_t>()) : use(as<std::int64_t>());
  }

  std::int64_t operator[](std::int64_t position) const {
    return visit([&](const auto* ids) -> std::int64_t { return ids[position]; });
  }

 private:
  Void* data_ = nullptr;
  std::int64_t size_ = 0;
  DType dtype_ = DType::I64;
};

using IndexSpan = BasicIndexSpan<const void>;
using MutableIndexSpan = BasicIndexSpan<void>;

/// Immutable indices, aligned to kIndexAlignment and followed by kIndexPadding zeros. Copies share
/// the memory. A default-constructed array has none.
class IndexArray : public IndexSpan {
 public:
  IndexArray() = default;
  /// `owner` keeps the memory valid, wherever it came from.
  IndexArray(IndexSpan view, std::shared_ptr<const void> owner)
      : IndexSpan(view), owner_(std::move(owner)) {}

 private:
  std::shared_ptr<const void> owner_;
};

/// An IndexArray that is still being written. The elements start uninitialised.
class IndexBuffer : public MutableIndexSpan {
 public:
  /// Fails with ErrorKind::Memory if the machine could not hold it.
  IndexBuffer(std::int64_t size, DType dtype);

  [[nodiscard]] IndexSpan view() const { return {data(), size(), dtype()}; }
  [[nodiscard]] IndexArray freeze() && { return {view(), std::move(owner_)}; }

 private:
  IndexBuffer(std::shared_ptr<void> owner, std::int64_t size, DType dtype);

  std::shared_ptr<void> owner_;
};

struct Workers;

/// Copies between spans of one size and any widths. The values must fit.
void copy_indices(IndexSpan from, MutableIndexSpan to, const Workers& workers);

}  // namespace tiga
