// log and the functions made from it.
#include <cmath>
#include <numbers>

#include "cpu/approximate.h"
#include "cpu/coefficients.h"
#include "cpu/float_tools.h"

namespace tiga::cpu::approximate {
namespace {

using ir::Math;

/// log(x 2^scale) + correction, for a normal, positive x and a tiny correction.
Val log_of_normal(Val x, Val scale, Val correction) {
  // x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  kernel::Builder& b = x.builder();
  const Val exponent = (to_bits(x) - to_bits(x.with(std::numbers::sqrt2 / 2))) >> fraction_bits(x);
  const Val f = from_bits(to_bits(x) - (exponent << fraction_bits(x))) - 1;
  // Before AVX-512, only 32-bit integers convert to floats a vector at a time.
  const Val n = b.cast(b.cast(exponent, DType::I32), x.dtype()) + scale;
  // log(1 + f) = 2 s + s^3 P, and 2 s = f - s f, which leaves the exact f as the leading term.
  const Val s = f / (f + 2);
  const Val square = s * s;
  const Val tail = fma(square, polynomial(square, kLogF32, kLogF64), -f);
  return fma(n, ln2_high(x), f + fma(s, tail, fma(n, ln2_low(x), correction)));
}

/// `result` where x is positive and finite, and otherwise log(x).
Val with_special_logs(Val x, Val result) {
  const Val not_positive = select(x < 0, x.with(kNaN), -kInfinity);
  return select(x <= 0, not_positive, select(x < kInfinity, result, x));
}

}  // namespace

Val log(Val x) {
  const Val denormal = x < std::ldexp(1, 1 - exponent_bias(x));
  const Val normal = select(denormal, x * std::ldexp(1, fraction_bits(x)), x);
  const Val scale = select(denormal, x.with(-fraction_bits(x)), 0);
  return with_special_logs(x, log_of_normal(normal, scale, x.with(0)));
}

Val log1p(Val x) {
  const Val sum = x + 1;
  const Val lost_in_sum = x - (sum - 1);
  const Val result = log_of_normal(sum, x.with(-0.0), lost_in_sum / sum);
  return select(equal(sum, 1), x, with_special_logs(sum, result));
}

// exp(y log x) needs more digits than its result has. Float32 borrows them from float64, which has
// no wider type to borrow from.
Val pow(const Target& target, Val x, Val y) {
  if (x.dtype() == DType::F64) return call_per_lane(Math::Pow, {x, y});
  kernel::Builder& b = x.builder();
  const Val base = b.cast(abs(x), DType::F64);
  const Val logarithm = with_special_logs(base, log_of_normal(base, base.with(-0.0), base.with(0)));
  const Val size = b.cast(exp(target, b.cast(y, DType::F64) * logarithm), DType::F32);

  const auto is_whole = [](Val number) { return equal(number.apply(Math::Trunc), number); };
  const Val odd = is_whole(y) & !is_whole(y * 0.5);
  const Val undefined = (x < 0) & (x > -kInfinity) & !is_whole(y);
  const Val one = equal(y, 0) | equal(x, 1) | (equal(x, -1) & equal(abs(y), kInfinity));
  const Val result = select(odd, flip_sign(size, sign_bit(x)), size);
  return select(one, x.with(1), select(undefined, x.with(kNaN), result));
}

}  // namespace tiga::cpu::approximate
