#include "cpu/elementary.h"

#include <algorithm>

#include "support/text.h"

namespace tiga::cpu {
namespace {

using kernel::Val;
using kernel::Vals;
using enum ir::Math;

Val call_per_lane(ir::Math function, const Vals& operands) {
  kernel::Builder& b = operands[0].builder();
  const std::string name =
      cat(ir::info(function).name, operands[0].dtype() == DType::F32 ? "f" : "");
  const int lanes = std::ranges::max(operands, {}, &Val::lanes).lanes();
  Vals results;
  for (int lane = 0; lane < lanes; ++lane) {
    Vals scalars;
    for (const Val operand : operands) scalars.push_back(b.extract(b.splat(operand, lanes), lane));
    results.push_back(b.call(name, scalars));
  }
  return b.pack(results);
}

}  // namespace

Val math(const Target& /*target*/, ir::Math math, Vals operands) {
  const Val x = operands.at(0);
  switch (math) {
    case Sigmoid: return x.with(1) / (call_per_lane(Exp, {-x}) + 1);
    case Exp:
    case Expm1:
    case Log:
    case Log1p:
    case Tanh:
    case Erf:
    case Sin:
    case Cos:
    case Atan2:
    case Pow: return call_per_lane(math, operands);
    default: return x.builder().math(math, std::move(operands));
  }
}

}  // namespace tiga::cpu
