#include "kernel/evaluator.h"

#include "support/error.h"

namespace tiga::kernel {

using ir::Op;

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
  auto outcome = operands_at(frame_.program, access, space_);
  auto* accesses = std::get_if<std::vector<Access>>(&outcome);
  if (accesses == nullptr) bug("a stage's loops do not fit an index map");
  return std::move(*accesses);
}

Val Evaluator::check(const ir::Node& node, std::span<const Access> operands) {
  Builder& b = frame_.builder();
  const Val value = evaluate(operands[0]);
  const Val failed = lanes_.where_valid(!evaluate(operands[1]));
  b.when(b.any(failed), [&] {
    const Val culprits =
        select(failed, b.cast(value, DType::I64), ir::Scalar::lowest(DType::I64).as_integer());
    Val culprit = b.extract(culprits, 0);
    for (int lane = 1; lane < culprits.lanes(); ++lane)
      culprit = max(culprit, b.extract(culprits, lane));
    lanes_.report(node.attrs.fault, culprit, node.attrs.length);
  });
  return value;
}

Val Evaluator::compute(const Access& access, ir::Value gather) {
  Builder& b = frame_.builder();
  const ir::Node& node = frame_.program[access.value];
  const DType dtype = node.type.dtype;
  switch (node.op) {
    case Op::Constant: return b.constant(node.attrs.scalar, {dtype});
    case Op::Iota: return b.cast(lanes_.offsets(access.view), dtype);
    case Op::ItemId: return b.cast(lanes_.ids(), dtype);
    case Op::Lookup: return lanes_.look_up(node, access.view);
    case Op::Math: {
      Vals values;
      for (const Access& operand : operands(access)) values.push_back(evaluate(operand));
      return lanes_.math(node.attrs.math, values);
    }
    case Op::Cast: return b.cast(evaluate(operands(access)[0], gather), dtype);
    case Op::Check: return check(node, operands(access));
    case Op::Fold: {
      const std::vector<Access> terms = operands(access);
      Val sum = lanes_.fold(node.attrs.combine, terms);
      if (sum.present()) return sum;
      for (const Access& term : terms) sum = accumulate(node.attrs.combine, sum, term);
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
    case Op::Offset:
    case Op::Product:
    case Op::Total:
    case Op::Gram:
    case Op::TableSum:
    case Op::Reduce:
    case Op::Fetch:
    case Op::Join:
    case Op::Deliver:
    case Op::Scan:
    case Op::ScanState:
    case Op::ScanFinal: break;
  }
  bug(cat(name_of(node.op), " has no place"));
}

}  // namespace tiga::kernel
