#include "cpu/float_tools.h"

#include "support/text.h"

namespace tiga::cpu::approximate {

Val to_bits(Val x) { return x.builder().bitcast(x, by_precision(x, DType::I32, DType::I64)); }

Val from_bits(Val bits) {
  return bits.builder().bitcast(bits, bits.dtype() == DType::I32 ? DType::F32 : DType::F64);
}

Val sign_bit(Val x) { return to_bits(x) & to_bits(x.with(-0.0)); }
Val flip_sign(Val x, Val sign) { return from_bits(to_bits(x) ^ sign); }

Val polynomial(Val x, std::span<const double> float32, std::span<const double> float64,
               double scale) {
  const std::span<const double> coefficients = by_precision(x, float32, float64);
  Val sum = x.with(scale * coefficients.back());
  for (std::size_t power = coefficients.size() - 1; power-- > 0;) {
    sum = fma(sum, x, scale * coefficients[power]);
  }
  return sum;
}

Val call_per_lane(ir::Math function, const kernel::Vals& operands) {
  kernel::Builder& b = operands[0].builder();
  const std::string name =
      cat(ir::info(function).name, by_precision<const char*>(operands[0], "f", ""));
  kernel::Vals results;
  for (int lane = 0; lane < operands[0].lanes(); ++lane) {
    kernel::Vals scalars;
    for (const Val operand : operands) scalars.push_back(b.extract(operand, lane));
    results.push_back(b.call(name, scalars));
  }
  return b.pack(results);
}

}  // namespace tiga::cpu::approximate
