#include "autodiff/scan.h"

namespace tiga::autodiff {
namespace {

using namespace ir;

/// The scan against `forward`'s direction. Its states are the cotangents of the `carried` states;
/// `seen` holds the arguments of the forward body on each edge.
Value reverse_scan(Builder& outer, const Attributes& forward, std::span<const Value> seen,
                   std::span<const std::int64_t> carried, const ScanCotangents& cotangents) {
  const Program& body = *forward.body;
  Builder inner(outer.sets());
  std::vector<Value> operands;
  const auto pass = [&](Value operand, const Type& type) {
    operands.push_back(operand);
    return inner.add_input(type);
  };

  std::vector<Value> seeds(body.outputs().size());
  Mask wanted(seen.size());
  for (const std::int64_t k : carried) {
    const Type& type = body.inputs()[k];
    const auto final = cotangents.finals.find(k);
    seeds[k] = pass(final == cotangents.finals.end() ? outer.constant({}, type.dtype, type.shape)
                                                     : final->second,
                    type);
    wanted[k] = true;
  }
  std::vector<Value> arguments;
  for (const Value value : seen) arguments.push_back(pass(value, outer.type(value)));

  const Cotangents flowed = pull_back(inner, body, inner.splice(body, arguments), seeds, wanted);
  std::vector<Value> next;
  for (const std::int64_t k : carried) {
    const Type& type = body.inputs()[k];
    Value sum = flowed.inputs[k] ? flowed.inputs[k] : inner.filled({}, type);
    if (cotangents.states.contains(k)) {
      sum = inner.math(Math::Add, {sum, pass(cotangents.states.at(k), type)});
    }
    next.push_back(sum);
  }
  return outer.scan(inner.finish(next), forward.map, !forward.reverse, operands);
}

}  // namespace

std::vector<Value> scan_adjoints(Builder& builder, Value scan, const ScanCotangents& cotangents,
                                 const Mask& wanted) {
  const Node node = builder.program()[scan];
  const Program& body = *node.attrs.body;
  std::vector<Value> seen = node.operands;
  std::vector<std::int64_t> carried;
  Mask wanted_items = wanted;
  for (std::int64_t k = 0; k < std::ssize(body.outputs()); ++k) {
    seen[k] = builder.scan_state(scan, k);
    wanted_items[k] = false;
    if (is_float(body.inputs()[k].dtype)) carried.push_back(k);
  }

  const Value reversed = reverse_scan(builder, node.attrs, seen, carried, cotangents);
  std::vector<Value> seeds(body.outputs().size());
  for (std::size_t i = 0; i < carried.size(); ++i)
    seeds[carried[i]] = builder.scan_state(reversed, i);
  std::vector<Value> adjoints =
      pull_back(builder, body, builder.splice(body, seen), seeds, wanted_items).inputs;
  for (std::size_t i = 0; i < carried.size(); ++i) {
    adjoints[carried[i]] = builder.scan_final(reversed, i);
  }
  return adjoints;
}

}  // namespace tiga::autodiff
