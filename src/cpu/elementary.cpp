#include "cpu/elementary.h"

#include "cpu/approximate.h"

namespace tiga::cpu {

kernel::Val math(const Target& target, ir::Math math, kernel::Vals operands) {
  using enum ir::Math;
  kernel::Builder& b = operands.at(0).builder();
  const kernel::Val first = operands.front();
  const kernel::Val last = operands.back();
  const auto widened = [&](kernel::Val x) {
    return b.splat(x, std::max(first.lanes(), last.lanes()));
  };
  switch (math) {
    case Exp: return approximate::exp(target, first);
    case Expm1: return approximate::expm1(first);
    case Sigmoid: return approximate::sigmoid(first);
    case Tanh: return approximate::tanh(first);
    case Erf: return approximate::erf(first);
    case Log: return approximate::log(first);
    case Log1p: return approximate::log1p(first);
    case Pow: return approximate::pow(target, widened(first), widened(last));
    case Sin: return approximate::sin(target, first);
    case Cos: return approximate::cos(target, first);
    case Atan2: return approximate::atan2(widened(first), widened(last));
    default: return b.math(math, std::move(operands));
  }
}

}  // namespace tiga::cpu
