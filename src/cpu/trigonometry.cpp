// sin, cos and atan2.
#include <numbers>

#include "cpu/approximate.h"
#include "cpu/coefficients.h"
#include "cpu/float_tools.h"

namespace tiga::cpu::approximate {
namespace {

using ir::Math;
using std::numbers::pi;

/// Terms that sum to pi / 2, whose multiples can be taken from an angle up to `limit` with no loss
/// of digits, however close to a multiple the angle lies.
struct QuarterTurn {
  std::vector<double> terms;
  double limit;
};

/// Without a fused multiply-add each product must be exact, so the terms are short.
QuarterTurn quarter_turn(const Target& target, Val x) {
  if (target.fma) {
    return by_precision<QuarterTurn>(
        x, {{0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50}, 0x1p17},
        {{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}, 0x1p30});
  }
  return by_precision<QuarterTurn>(
      x, {{0x1.922p+0, -0x1.2afp-18, 0x1.0b48p-34, -0x1.ee59dap-50}, 0x1p9},
      {{0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104}, 0x1p20});
}

Val sin_or_cos(const Target& target, Math function, Val x) {
  // |x| = n pi / 2 + r, and the cosine is the sine a quarter turn on.
  const auto [terms, limit] = quarter_turn(target, x);
  const double shift = rounding_shift(x) + (function == Math::Cos ? 1 : 0);
  const Val shifted = fma(abs(x), 2 / pi, shift);
  Val r = abs(x);
  for (const double term : terms) r = fma(shifted - shift, -term, r);

  const Val square = r * r;
  const Val sine = fma(r * square, polynomial(square, kSinF32, kSinF64), r);
  const Val cosine = fma(square, polynomial(square, kCosF32, kCosF64), 1);
  const Val quadrant = to_bits(shifted);
  const Val half_turn = from_bits(quadrant << ((8 * size_of(x.dtype())) - 2));
  const Val sign = function == Math::Sin ? sign_bit(half_turn) ^ sign_bit(x) : sign_bit(half_turn);
  const Val result = flip_sign(select(equal(quadrant & 1, 0), sine, cosine), sign);

  // The select keeps each lane's result independent of its neighbours.
  kernel::Builder& b = x.builder();
  const Val huge = abs(x) > limit;
  const auto slowly = [&] {
    return kernel::Vals{select(huge, call_per_lane(function, {x}), result)};
  };
  return b.branch(b.any(huge), slowly, [&] { return kernel::Vals{result}; })[0];
}

}  // namespace

Val sin(const Target& target, Val x) { return sin_or_cos(target, Math::Sin, x); }
Val cos(const Target& target, Val x) { return sin_or_cos(target, Math::Cos, x); }

// The angle in the first octant, reflected into place.
Val atan2(Val y, Val x) {
  const Val steep = abs(y) > abs(x);
  const Val rise = select(steep, abs(x), abs(y));
  const Val run = select(steep, abs(y), abs(x));
  // 0 / 0 counts as 0, and infinity / infinity as 1.
  const Val t = select(equal(rise, run), select(run > 0, x.with(1), 0), rise / run);
  const Val square = t * t;
  Val angle = fma(t * square, polynomial(square, kAtanF32, kAtanF64), t);
  angle = select(steep, x.with(pi / 2) - angle, angle);
  angle = select(to_bits(x) < 0, x.with(pi) - angle, angle);
  return flip_sign(angle, sign_bit(y));
}

}  // namespace tiga::cpu::approximate
