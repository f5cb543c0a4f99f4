// exp and the functions made from it. All write their argument as n ln 2 + r, take a polynomial in
// the small r, and make 2^n by shifting n into a float's exponent.
#include <bit>
#include <cmath>
#include <numbers>

#include "cpu/approximate.h"
#include "cpu/coefficients.h"
#include "cpu/float_tools.h"
#include "cpu/lanes.h"

namespace tiga::cpu::approximate {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

/// Beyond these exp is 0 and infinity.
double underflow_limit(Val x) { return by_precision(x, -104.0, -745.2); }
double overflow_limit(Val x) { return by_precision(x, 89.0, 710.0); }
/// Beyond this, exp(-x) is lost in a sum with 1.
double saturation_limit(Val x) { return by_precision(x, 20.0, 40.0); }

/// x = n ln 2 + r.
struct Reduced {
  Val n, r;
  /// An integer whose low bits are n plus the offset that was asked for.
  Val exponent;
};

Reduced reduce(Val x, int offset) {
  const double shift = rounding_shift(x) + offset;
  const Val shifted = fma(x, log2e, shift);
  const Val n = shifted - shift;
  return {n, fma(n, -ln2_low(x), fma(n, -ln2_high(x), x)), to_bits(shifted)};
}

/// The power of two whose biased exponent is in the low bits of `exponent`.
Val power_of_two(Val exponent) { return from_bits(exponent << fraction_bits(from_bits(exponent))); }

Val exp_near_zero(Val r, double scale = 1) {
  return fma(polynomial(r, kExpF32, kExpF64, scale), r, scale);
}

/// One instruction applies 2^n, in place of six. It takes whole vectors, and gives the same bits.
Val exp_by_scaling(Val x, int lanes) {
  kernel::Builder& b = x.builder();
  const auto [n, r, exponent] = reduce(min(x, overflow_limit(x)), 0);
  const kernel::Vals operands{exp_near_zero(r), n, !(x < underflow_limit(x))};
  kernel::Vals parts;
  for (int first = 0; first < x.lanes(); first += lanes) {
    kernel::Vals part = operands;
    for (Val& operand : part) operand = lanes_from(operand, first, lanes);
    parts.push_back(b.intrinsic(kScale, part, part[0].type()));
  }
  return join_all(parts);
}

}  // namespace

// A product that underflows takes Intel's processors some 150 cycles, which made a narrow Gaussian
// ten times slower. So where the result is 0, none does.
Val exp(const Target& target, Val x) {
  const int lanes = target.lanes(x.dtype());
  if (target.scales && target.vector_bytes == kScaledBytes && x.lanes() >= lanes &&
      std::has_single_bit(static_cast<unsigned>(x.lanes()))) {
    return exp_by_scaling(x, lanes);
  }
  // 2^n is applied in two halves, each a normal float, so that the last product alone overflows or
  // rounds to a denormal. At the lowest n both are 0.
  const int offset = 2 * exponent_bias(x);
  const Val bounded =
      select(x < underflow_limit(x), x.with(-offset * ln2), min(x, overflow_limit(x)));
  const auto [n, r, exponent] = reduce(bounded, offset);
  const Val half = exponent >> 1;
  return exp_near_zero(r) * power_of_two(half) * power_of_two(exponent - half);
}

// Half the result is computed, since 2^n can overflow where the result does not.
Val expm1(Val x) {
  const auto [n, r, exponent] =
      reduce(clamp(x, -saturation_limit(x), overflow_limit(x)), exponent_bias(x) - 1);
  const Val near_zero = fma(r * r, polynomial(r, kExpm1F32, kExpm1F64), r);
  const Val half_scale = power_of_two(exponent);
  const Val half = fma(near_zero, half_scale, half_scale - 0.5);
  return select(abs(x) < std::ldexp(1, -fraction_bits(x) - 2), x, half + half);
}

// 2^n / (2^n + exp(-r)), with both terms scaled so that 2^n is normal even for a denormal result.
Val sigmoid(Val x) {
  constexpr int kHeadroom = 64;
  const auto [n, r, exponent] =
      reduce(clamp(x, underflow_limit(x), saturation_limit(x)), exponent_bias(x) + kHeadroom);
  const Val power = power_of_two(exponent);
  return power / (power + exp_near_zero(-r, std::ldexp(1, kHeadroom)));
}

// Here x = n ln(2) / 2 + r. With u = 2^-n, tanh(n ln(2) / 2) is (1 - u) / (1 + u), and the addition
// formula does the rest. Where n is large tanh is flat, so one term of ln 2 is enough.
Val tanh(Val x) {
  x = clamp(x, -saturation_limit(x) / 2, saturation_limit(x) / 2);
  const Val shift = x.with(rounding_shift(x) + exponent_bias(x));
  const Val shifted = fma(x, -2 * log2e, shift);
  const Val r = fma(shift - shifted, -ln2 / 2, x);
  const Val square = r * r;
  const Val t = r * fma(polynomial(square, kTanhF32, kTanhF64), square, 1);
  const Val u = power_of_two(to_bits(shifted));
  // Negating u - 1, where 1 - u would do, keeps tanh(-0) at -0.
  const Val difference = -(u - 1);
  return fma(u + 1, t, difference) / fma(difference, t, u + 1);
}

Val erf(Val x) {
  const Val near = fma(x, polynomial(x * x, kErfNearF32, kErfNearF64), x);
  const Val size = clamp(abs(x), 1, by_precision(x, 4.0, 6.0));
  const auto [n, r, exponent] =
      reduce(polynomial(size - 1, kErfFarF32, kErfFarF64), exponent_bias(x));
  const Val far = fma(-exp_near_zero(r), power_of_two(exponent), 1);
  return select(size > 1, flip_sign(far, sign_bit(x)), near);
}

}  // namespace tiga::cpu::approximate
