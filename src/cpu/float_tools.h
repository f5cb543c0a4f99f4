// What the approximations share: the layout of floats, polynomials, and calls to the C library.
#pragma once

#include <limits>
#include <span>

#include "kernel/builder.h"

namespace tiga::cpu::approximate {

using kernel::Val;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// One of two things, by the precision of `x`.
template <typename T>
T by_precision(Val x, const T& float32, const T& float64) {
  return x.dtype() == DType::F32 ? float32 : float64;
}

inline int fraction_bits(Val x) { return by_precision(x, 23, 52); }
inline int exponent_bias(Val x) { return by_precision(x, 127, 1023); }

/// Adding this to a much smaller float rounds that to an integer, which the sum's low bits hold.
inline double rounding_shift(Val x) { return by_precision(x, 0x1.8p23, 0x1.8p52); }

/// The two sum to ln 2. The first is short enough that its product with any exponent is exact.
// NOLINTNEXTLINE(modernize-use-std-numbers)
inline double ln2_high(Val x) { return by_precision(x, 0x1.62e4p-1, 0x1.62e42feep-1); }
inline double ln2_low(Val x) {
  return by_precision(x, 1.4286068203094173e-6, 1.9082149292705877e-10);
}

inline Val abs(Val x) { return x.apply(ir::Math::Abs); }
/// Keeps a NaN.
inline Val clamp(Val x, double low, double high) { return min(max(x, low), high); }

Val to_bits(Val x);
Val from_bits(Val bits);
/// The bits of `x` without all but its sign.
Val sign_bit(Val x);
/// `x`, negated where `sign` is the sign bit and not 0.
Val flip_sign(Val x, Val sign);

/// `scale` times the polynomial for the precision of `x`, lowest power first, by Horner's rule.
Val polynomial(Val x, std::span<const double> float32, std::span<const double> float64,
               double scale = 1);

/// The C library's function of that name, on each lane in turn.
Val call_per_lane(ir::Math function, const kernel::Vals& operands);

}  // namespace tiga::cpu::approximate
