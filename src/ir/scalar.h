// One number of any element type, for constants, folding and the interpreter.
#pragma once

#include <bit>
#include <cstdint>
#include <iosfwd>

#include "support/dtype.h"

namespace tiga::ir {

/// A float64 or an int64; a bool is 0 or 1. Equality compares bits, so NaN equals itself and
/// -0 differs from 0, as value numbering needs.
class Scalar {
 public:
  constexpr Scalar() = default;
  static constexpr Scalar real(double value) { return {std::bit_cast<std::int64_t>(value), true}; }
  static constexpr Scalar integer(std::int64_t value) { return {value, false}; }
  /// The ends of a type's order: infinities for floats.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  [[nodiscard]] constexpr bool is_real() const { return real_; }
  [[nodiscard]] constexpr std::int64_t bits() const { return bits_; }
  [[nodiscard]] double as_real() const;
  /// Truncates. NaN and values out of range give the lowest int64.
  [[nodiscard]] std::int64_t as_integer() const;

  /// As a cast to `dtype` gives it: integers wrap, and floats round to nearest and ties to even.
  /// Half floats are rounded from float32, as PyTorch's are.
  [[nodiscard]] Scalar to(DType dtype) const;

  constexpr auto operator<=>(const Scalar&) const = default;

 private:
  constexpr Scalar(std::int64_t bits, bool real) : bits_(bits), real_(real) {}

  std::int64_t bits_ = 0;
  bool real_ = false;
};

std::ostream& operator<<(std::ostream& out, Scalar scalar);

}  // namespace tiga::ir
