#include "ir/builder.h"

#include <algorithm>
#include <utility>

#include "ir/simplify.h"
#include "support/error.h"

namespace tiga::ir {

Builder::Builder(Sets sets, std::vector<Type> inputs) {
  program_.sets_ = std::move(sets);
  program_.inputs_ = std::move(inputs);
}

Program Builder::finish(std::span<const Value> outputs) const {
  const PerValue<bool> live = reachable(program_, outputs);
  PerValue<Value> renamed(program_);
  Program result;
  result.sets_ = program_.sets_;
  result.inputs_ = program_.inputs_;
  for (const Value value : program_.values()) {
    if (!live[value]) continue;
    renamed[value] = Value(result.size());
    Node& node = result.nodes_.emplace_back(program_[value]);
    for (Value& operand : node.operands) operand = renamed[operand];
  }
  for (const Value output : outputs) result.outputs_.push_back(renamed[output]);
  return result;
}

Program Builder::finish(std::span<const Value> outputs, std::vector<std::size_t>& used) const {
  Program result = finish(outputs);
  used.clear();
  result.inputs_.clear();
  for (Node& node : result.nodes_) {
    if (node.op != Op::Input) continue;
    used.push_back(std::exchange(node.attrs.index, std::ssize(used)));
    result.inputs_.push_back(node.type);
  }
  return result;
}

Value Builder::apply(Op op, std::vector<Value> operands, Attributes attrs) {
  if (op == Op::Math && info(attrs.math).commutative) std::ranges::sort(operands);
  Node node{op, std::move(operands), std::move(attrs), {}};
  node.type = infer_type(program_, node);
  if (const Value simpler = simplify(*this, node)) return simpler;

  const std::size_t hash = hash_of(node);
  for (auto [twin, end] = by_hash_.equal_range(hash); twin != end; ++twin) {
    if (program_[twin->second] == node) return twin->second;
  }
  if (program_.size() == kMaxValues) {
    fail(ErrorKind::Value, "the program has more than ", kMaxValues,
         " operations; replace unrolled Python loops by operations on feature axes");
  }
  const Value value(program_.size());
  program_.nodes_.push_back(std::move(node));
  by_hash_.emplace(hash, value);
  return value;
}

Value Builder::add_input(const Type& type) {
  program_.inputs_.push_back(type);
  return input(program_.inputs_.size() - 1);
}

Value Builder::input(std::size_t index) {
  const Type& type = program_.inputs_.at(index);
  return apply(Op::Input, {},
               {.domain = type.domain,
                .dtype = type.dtype,
                .shape = type.shape,
                .index = static_cast<std::int64_t>(index)});
}

Value Builder::constant(Scalar scalar, DType dtype, Shape shape) {
  return apply(Op::Constant, {},
               {.dtype = dtype, .shape = std::move(shape), .scalar = scalar.to(dtype)});
}

Value Builder::filled(Scalar scalar, const Type& type) {
  return spread(constant(scalar, type.dtype, type.shape), type.domain);
}

Value Builder::iota(std::int64_t extent, DType dtype) {
  return apply(Op::Iota, {}, {.dtype = dtype, .shape = {extent}});
}

Value Builder::item_id(Domain domain, DType dtype) {
  return apply(Op::ItemId, {}, {.domain = domain, .dtype = dtype});
}

Value Builder::degree(Map map) { return apply(Op::Degree, {}, {.map = map}); }

Value Builder::math(Math math, std::vector<Value> operands) {
  Shape shape;
  for (const Value operand : operands) shape = broadcast_shapes(shape, type(operand).shape);
  for (Value& operand : operands) operand = broadcast(operand, shape);
  return apply(Op::Math, std::move(operands), {.math = math});
}

Value Builder::cast(Value value, DType dtype) { return apply(Op::Cast, {value}, {.dtype = dtype}); }
Value Builder::stop_gradient(Value value) { return apply(Op::StopGradient, {value}); }

Value Builder::check(Value value, Value holds, Fault fault, std::int64_t length) {
  const Domain domain = std::max(type(value).domain, type(holds).domain);
  const Shape shape = broadcast_shapes(type(value).shape, type(holds).shape);
  const auto conform = [&](Value operand) { return spread(broadcast(operand, shape), domain); };
  return apply(Op::Check, {conform(value), conform(holds)}, {.fault = fault, .length = length});
}

Value Builder::broadcast(Value value, const Shape& shape) {
  Shape padded = type(value).shape;
  if (padded == shape) return value;
  if (padded.size() < shape.size()) padded.insert(padded.begin(), shape.size() - padded.size(), 1);
  return apply(Op::Broadcast, {reshape(value, padded)}, {.shape = shape});
}

Value Builder::reshape(Value value, Shape shape) {
  return apply(Op::Reshape, {value}, {.shape = std::move(shape)});
}

Value Builder::transpose(Value value, Shape axes) {
  return apply(Op::Transpose, {value}, {.shape = std::move(axes)});
}

Value Builder::slice(Value value, std::size_t axis, std::int64_t start, std::int64_t length) {
  return apply(Op::Slice, {value}, {.axis = axis, .index = start, .length = length});
}

Value Builder::concat(std::vector<Value> parts, std::size_t axis) {
  Domain domain = kUniform;
  for (const Value part : parts) domain = std::max(domain, type(part).domain);
  for (Value& part : parts) part = spread(part, domain);
  return apply(Op::Concat, std::move(parts), {.axis = axis});
}

Value Builder::fold(Combine combine, Value value, std::vector<std::size_t> axes) {
  Shape shape = type(value).shape;
  std::ranges::sort(axes);
  // Neighbouring axes fold as one, so that the longest runs of memory fill the vectors.
  for (std::size_t i = 0; i < axes.size();) {
    const std::size_t first = axes[i];
    Shape merged = shape;
    merged.at(first) = 1;
    for (std::size_t axis = first; i < axes.size() && axes[i] == axis; ++axis, ++i) {
      merged.at(axis) = 1;
      merged[first] *= std::exchange(shape[axis], 1);
    }
    value = apply(Op::Fold, {reshape(value, merged)}, {.combine = combine, .axis = first});
  }
  return value;
}

Value Builder::product(Value value, Value matrix) { return apply(Op::Product, {value, matrix}); }
Value Builder::lookup(Value table, Value index) { return apply(Op::Lookup, {table, index}); }

Value Builder::spread(Value value, Domain domain) {
  return type(value).domain == domain ? value : apply(Op::Spread, {value}, {.domain = domain});
}

Value Builder::total(Value value) { return apply(Op::Total, {value}); }

Value Builder::gram(Value left, Value right) {
  const Domain domain = std::max(type(left).domain, type(right).domain);
  return apply(Op::Gram, {spread(left, domain), spread(right, domain)});
}

Value Builder::table_sum(Value value, Value index, std::int64_t rows) {
  return apply(Op::TableSum, {value, index}, {.length = rows});
}

Value Builder::gather(Value value, Map map) {
  return apply(Op::Gather, {spread(value, sets().nodes(map))}, {.map = map});
}

Value Builder::reduce(Combine combine, Value value, Map map) {
  return apply(Op::Reduce, {spread(value, sets().edges(map))}, {.combine = combine, .map = map});
}

Value Builder::with_halo(Value value, Map map) {
  return apply(Op::Join, {value, apply(Op::Fetch, {value}, {.map = map})}, {.map = map});
}

Value Builder::deliver(Value value, Map map) { return apply(Op::Deliver, {value}, {.map = map}); }

Value Builder::scan(const Program& body, Map map, bool reverse, std::span<const Value> operands) {
  std::vector<bool> needed(body.outputs().size(), true);
  needed.resize(operands.size());
  for (const Node& node : body.nodes()) {
    if (node.op == Op::Input) needed.at(node.attrs.index) = true;
  }
  Program lean = body;
  lean.inputs_.clear();
  std::vector<Value> kept;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!needed[i]) continue;
    const Type& seen = lean.inputs_.emplace_back(body.inputs().at(i));
    kept.push_back(
        spread(operands[i], i < body.outputs().size() ? sets().nodes(map) : seen.domain));
  }
  for (Node& node : lean.nodes_) {
    if (node.op != Op::Input) continue;
    node.attrs.index = std::count(needed.begin(), needed.begin() + node.attrs.index, true);
  }
  const Body shared{std::make_shared<const Program>(std::move(lean))};
  return apply(Op::Scan, std::move(kept), {.map = map, .reverse = reverse, .body = shared});
}

Value Builder::scan_state(Value scan, std::size_t index) {
  return apply(Op::ScanState, {scan}, {.index = static_cast<std::int64_t>(index)});
}

Value Builder::scan_final(Value scan, std::size_t index) {
  return apply(Op::ScanFinal, {scan}, {.index = static_cast<std::int64_t>(index)});
}

PerValue<Value> Builder::splice(const Program& other, std::span<const Value> arguments) {
  invariant(arguments.size() == other.inputs().size(), "wrong number of arguments for a program");
  PerValue<Value> image(other);
  for (const Value value : other.values()) {
    const Node& node = other[value];
    std::vector<Value> operands = node.operands;
    for (Value& operand : operands) operand = image[operand];
    image[value] = node.op == Op::Input ? spread(arguments[node.attrs.index], node.type.domain)
                                        : apply(node.op, std::move(operands), node.attrs);
  }
  return image;
}

std::vector<Value> copy(Builder& builder, const Program& program, std::span<const Value> roots,
                        const Rule& rule) {
  const PerValue<bool> needed = reachable(program, roots);
  PerValue<Value> image(program);
  const auto images = [&](std::span<const Value> values) {
    std::vector<Value> result(values.size());
    std::ranges::transform(values, result.begin(), [&](Value value) { return image[value]; });
    return result;
  };
  for (const Value value : program.values()) {
    if (!needed[value]) continue;
    const Node& node = program[value];
    const Value replaced = rule ? rule(builder, value, image) : Value();
    image[value] = replaced ? replaced : builder.apply(node.op, images(node.operands), node.attrs);
  }
  return images(roots);
}

Program transform(const Program& program, const Rule& rule) {
  Builder builder(program.sets(), program.inputs());
  return builder.finish(copy(builder, program, program.outputs(), rule));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  auto extent = result.rbegin();
  for (const std::int64_t other : (a.size() < b.size() ? a : b) | std::views::reverse) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) {
      fail(ErrorKind::Value, "feature shapes ", to_string(a), " and ", to_string(b),
           " do not broadcast; each pair of axes must be equal, or one of them 1");
    }
    ++extent;
  }
  return result;
}

}  // namespace tiga::ir
