#include "cpu/evaluator.h"

#include "cpu/elementary.h"
#include "support/error.h"

namespace tiga::cpu {

using ir::Op;
using kernel::Access;

Val Evaluator::evaluate(const Access& access, ir::Value gather) {
  if (const auto found = known_.find({access, gather}); found != known_.end()) return found->second;
  const Place* place = frame_.find(access.value);
  const Val result = place != nullptr ? lanes_.load(access.value, *place, access.view, gather)
                                      : compute(access, gather);
  return known_[{access, gather}] = result;
}

Val Evaluator::evaluate(const Sink& sink) {
  const Access& from = sink.from;
  if (from.value != sink.stored) return evaluate(from);
  const auto given = frame_.given.find(from.value);
  if (given == frame_.given.end()) return compute(from, {});
  return lanes_.load(from.value, given->second, from.view, {});
}

Val Evaluator::accumulate(ir::Combine combine, Val sum, Access access) {
  if (!sum.present()) return evaluate(access);
  const auto inlined = [&](auto test) {
    return frame_.find(access.value) == nullptr && test(frame_.program[access.value]);
  };
  while (inlined([](const ir::Node& node) { return class_of(node.op) == ir::OpClass::View; })) {
    access = operands(access)[0];
  }
  // The one place where two roundings become one. Elsewhere a * a - b * b must be exactly 0 for
  // a == b, as it is in eager code.
  if (combine == ir::Combine::Sum && is_float(sum.dtype()) &&
      inlined([](const ir::Node& node) { return node.is(ir::Math::Mul); })) {
    const std::vector<Access> factors = operands(access);
    const Val left = evaluate(factors[0]);
    return fma(left, evaluate(factors[1]), sum);
  }
  return sum.apply(ir::math_of(combine), evaluate(access));
}

std::vector<Access> Evaluator::operands(const Access& access) const {
  auto outcome = kernel::operands_at(frame_.program, access, space_);
  auto* accesses = std::get_if<std::vector<Access>>(&outcome);
  if (accesses == nullptr) bug("a stage's loops do not fit an index map");
  return std::move(*accesses);
}

Val Evaluator::compute(const Access& access, ir::Value gather) {
  kernel::Builder& b = frame_.builder();
  const ir::Node& node = frame_.program[access.value];
  const DType dtype = node.type.dtype;
  switch (node.op) {
    case Op::Constant: return b.constant(node.attrs.scalar, {dtype});
    case Op::Iota: return b.cast(lanes_.offsets(access.view), dtype);
    case Op::EdgeId: return b.cast(lanes_.edge_ids(), dtype);
    case Op::Math: {
      Vals values;
      for (const Access& operand : operands(access)) values.push_back(evaluate(operand));
      return math(frame_.machine.target, node.attrs.math, values);
    }
    case Op::Cast: return b.cast(evaluate(operands(access)[0]), dtype);
    case Op::Check: {
      const Val failed = b.any(lanes_.where_valid(!evaluate(operands(access)[1])));
      const Val code = b.index(static_cast<std::int64_t>(node.attrs.fault));
      b.when(failed, [&] { b.store(frame_.machine.status, code); });
      return evaluate(operands(access)[0]);
    }
    case Op::Fold: {
      Val sum;
      for (const Access& term : operands(access)) sum = accumulate(node.attrs.combine, sum, term);
      return sum;
    }
    case Op::Gather: return evaluate(operands(access)[0], access.value);
    case Op::StopGradient:
    case Op::Broadcast:
    case Op::Reshape:
    case Op::Transpose:
    case Op::Slice:
    case Op::Concat:
    case Op::Spread: return evaluate(operands(access)[0], gather);
    case Op::Input:
    case Op::Degree:
    case Op::Total:
    case Op::Reduce:
    case Op::Scan:
    case Op::ScanState:
    case Op::ScanFinal: break;
  }
  bug(cat(name_of(node.op), " has no place"));
}

}  // namespace tiga::cpu
