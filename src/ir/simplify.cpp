#include "ir/simplify.h"

#include <algorithm>
#include <optional>

namespace tiga::ir {
namespace {

/// The operand of `value` if it is an `op`, else `value` itself.
Value behind(const Builder& b, Value value, Op op) {
  return b.program()[value].op == op ? b.program()[value].operands[0] : value;
}

std::optional<Scalar> constant_of(const Builder& b, Value value) {
  const Node& node = b.program()[value];
  return node.op == Op::Constant ? std::optional(node.attrs.scalar) : std::nullopt;
}

bool equals(const Builder& b, Value value, double number) {
  const std::optional<Scalar> scalar = constant_of(b, value);
  return scalar && scalar->as_real() == number;
}

/// f(spread(u), x) is f(u, x), and f(spread(u)) is spread(f(u)).
Value lift_spread(Builder& b, const Node& node) {
  std::vector<Value> bare = node.operands;
  for (Value& operand : bare) operand = behind(b, operand, Op::Spread);
  if (bare == node.operands) return {};
  const auto is_uniform = [&](Value value) { return b.type(value).domain == kUniform; };
  if (node.op != Op::Math && !std::ranges::all_of(bare, is_uniform)) return {};
  return b.spread(b.apply(node.op, bare, node.attrs), node.type.domain);
}

/// f(broadcast(x), broadcast(y)) is broadcast(f(x, y)), for an `f` that treats elements alike.
Value lift_broadcast(Builder& b, const Node& node) {
  Shape core(node.type.shape.size(), 1);
  for (const Value operand : node.operands) {
    if (constant_of(b, operand)) continue;
    core = broadcast_shapes(core, b.type(behind(b, operand, Op::Broadcast)).shape);
  }
  if (core == node.type.shape) return {};
  std::vector<Value> operands = node.operands;
  for (Value& operand : operands) {
    const std::optional<Scalar> scalar = constant_of(b, operand);
    operand = scalar ? b.constant(*scalar, b.type(operand).dtype, core)
                     : b.broadcast(behind(b, operand, Op::Broadcast), core);
  }
  return b.broadcast(b.apply(node.op, operands, node.attrs), node.type.shape);
}

Value fold_constants(Builder& b, const Node& node) {
  std::vector<Scalar> scalars;
  for (const Value operand : node.operands) {
    const std::optional<Scalar> scalar = constant_of(b, operand);
    if (!scalar) return {};
    scalars.push_back(*scalar);
  }
  const DType dtype = b.type(node.operands.back()).dtype;
  return b.filled(node.op == Op::Math ? evaluate(node.attrs.math, dtype, scalars) : scalars[0],
                  node.type);
}

Value math_identity(Builder& b, const Node& node) {
  const Value x = node.operands.front();
  const Value y = node.operands.back();
  const auto negated = [&](Value value) {
    return b.program()[value].is(Math::Neg) ? b.program()[value].operands[0] : Value();
  };
  switch (node.attrs.math) {
    case Math::Neg: return negated(x);
    case Math::Add:
      if (equals(b, x, 0)) return y;
      if (negated(x)) return b.math(Math::Sub, {y, negated(x)});
      if (negated(y)) return b.math(Math::Sub, {x, negated(y)});
      return equals(b, y, 0) ? x : Value();
    case Math::Sub: return equals(b, y, 0) ? x : Value();
    case Math::Mul:
      if (equals(b, x, 1)) return y;
      return equals(b, y, 1) ? x : Value();
    case Math::Div: return equals(b, y, 1) ? x : Value();
    case Math::Select:
      if (node.operands[1] == y || equals(b, x, 0)) return y;
      if (const Node& inner = b.program()[node.operands[1]];
          inner.is(Math::Select) && inner.operands[0] == x && inner.operands[2] == y) {
        return node.operands[1];
      }
      return equals(b, x, 1) ? node.operands[1] : Value();
    default: return {};
  }
}

/// Whether only axes of extent 1 change places.
bool keeps_order(const Shape& shape, Shape axes) {
  std::erase_if(axes, [&](std::int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(axes);
}

Value simplify_slice(Builder& b, const Node& node, const Node& operand) {
  const Attributes& cut = node.attrs;
  if (operand.op == Op::Slice && operand.attrs.axis == cut.axis) {
    return b.slice(operand.operands[0], cut.axis, operand.attrs.index + cut.index, cut.length);
  }
  if (operand.op == Op::Gather) {  // the gradient is then reduced at the slice's width
    return b.gather(b.apply(Op::Slice, operand.operands, cut), operand.attrs.map);
  }
  if (operand.op != Op::Concat || operand.attrs.axis != cut.axis) return {};
  std::vector<Value> parts;
  std::int64_t start = cut.index;
  for (const Value part : operand.operands) {
    const std::int64_t extent = b.type(part).shape[cut.axis];
    const std::int64_t first = std::max<std::int64_t>(start, 0);
    const std::int64_t end = std::min(start + cut.length, extent);
    if (first < end) parts.push_back(b.slice(part, cut.axis, first, end - first));
    start -= extent;
  }
  return b.concat(parts, cut.axis);
}

Value simplify_view(Builder& b, const Node& node) {
  const Value x = node.operands[0];
  const Node operand = b.program()[x];
  if (node.op == Op::Transpose) {
    if (keeps_order(operand.type.shape, node.attrs.shape)) return b.reshape(x, node.type.shape);
    if (operand.op != Op::Transpose) return {};
    Shape axes = node.attrs.shape;
    for (std::int64_t& axis : axes) axis = operand.attrs.shape[axis];
    return b.transpose(operand.operands[0], axes);
  }
  if (operand.type == node.type) return x;
  if (node.op == Op::Slice) return simplify_slice(b, node, operand);
  return operand.op == node.op ? b.apply(node.op, operand.operands, node.attrs) : Value();
}

Value simplify_concat(Builder& b, const Node& node) {
  std::vector<Value> parts = node.operands;
  std::erase_if(parts, [&](Value part) { return b.type(part).size() == 0; });
  if (parts.size() == 1) return parts[0];
  return parts == node.operands ? Value() : b.concat(parts, node.attrs.axis);
}

Value simplify_fold(Builder& b, const Node& node) {
  const Type operand = b.type(node.operands[0]);
  if (operand.size() == 0)
    return b.filled(identity_of(node.attrs.combine, operand.dtype), node.type);
  return operand == node.type ? node.operands[0] : Value();
}

/// Whether `mask` is `has_edges` of `map`, in any shape.
bool is_has_edges(const Builder& b, Value mask, Map map) {
  const Node& test = b.program()[behind(b, behind(b, mask, Op::Broadcast), Op::Reshape)];
  if (!test.is(Math::Less) || !equals(b, test.operands[0], 0)) return false;
  const Node& degree = b.program()[test.operands[1]];
  return degree.op == Op::Degree && degree.attrs.map == map;
}

Value simplify_gather(Builder& b, const Node& node) {
  const Node operand = b.program()[node.operands[0]];
  if (operand.op == Op::Spread) return b.spread(operand.operands[0], node.type.domain);
  // No edge reads a row that has none, so a maximum's cotangent needs no masked copy. A computed
  // value keeps its mask, or both might have to be stored.
  if (operand.is(Math::Select) && is_has_edges(b, operand.operands[0], node.attrs.map)) {
    const Node& chosen = b.program()[operand.operands[1]];
    if (chosen.op == Op::Input && chosen.type == operand.type)
      return b.gather(operand.operands[1], node.attrs.map);
  }
  return {};
}

Value by_operation(Builder& b, const Node& node) {
  const Value x = node.operands[0];
  switch (node.op) {
    case Op::Math: {
      const Value same = math_identity(b, node);
      return same ? b.spread(same, node.type.domain) : same;
    }
    case Op::Cast: return b.type(x) == node.type ? x : Value();
    case Op::StopGradient:
      return !is_float(node.type.dtype) || b.program()[x].op == Op::StopGradient ? x : Value();
    case Op::Check: return equals(b, behind(b, node.operands[1], Op::Spread), 1) ? x : Value();
    case Op::Broadcast:
    case Op::Reshape:
    case Op::Transpose:
    case Op::Slice: return simplify_view(b, node);
    case Op::Concat: return simplify_concat(b, node);
    case Op::Fold: return simplify_fold(b, node);
    case Op::Product:
    case Op::Gram: return b.type(x).size() == 0 ? b.filled({}, node.type) : Value();
    case Op::Gather: return simplify_gather(b, node);
    default: return {};
  }
}

}  // namespace

Value simplify(Builder& builder, const Node& node) {
  if (node.operands.empty()) return {};
  if (node.type.size() == 0 && node.op != Op::Spread) return builder.filled({}, node.type);

  // A check must run once for each item that exists, and so stays where it is.
  const bool movable = is_itemwise(node.op) && node.op != Op::Check;
  const bool elementwise = movable && class_of(node.op) == OpClass::Elementwise;
  const bool per_element = node.op == Op::Gather || node.op == Op::Reduce || node.op == Op::Total;
  Value simpler = movable ? lift_spread(builder, node) : Value();
  if (!simpler && (elementwise || class_of(node.op) == OpClass::View)) {
    simpler = fold_constants(builder, node);
  }
  if (!simpler && (elementwise || per_element)) simpler = lift_broadcast(builder, node);
  return simpler ? simpler : by_operation(builder, node);
}

}  // namespace tiga::ir
