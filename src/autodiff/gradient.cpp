#include "autodiff/gradient.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "support/error.h"

namespace tiga::autodiff {
namespace {

using namespace ir;

/// What took a pass over the edges or the items, or came from another rank, and what took a product
/// and is gathered. Other products are fused with the node work around them, and never reach
/// memory.
PerValue<bool> worth_keeping(const Program& program) {
  PerValue<bool> keep(program);
  PerValue<bool> follows_product(program);
  for (const Value value : program.values()) {
    const Node& node = program[value];
    keep[value] = node.op == Op::Reduce || node.op == Op::ScanFinal || is_total(node.op) ||
                  node.op == Op::Fetch || node.op == Op::Deliver;
    follows_product[value] =
        node.op == Op::Product ||
        (is_itemwise(node.op) &&
         std::ranges::any_of(node.operands, [&](Value x) { return follows_product[x]; }));
    if (node.op == Op::Gather || node.op == Op::Join)
      keep[node.operands[0]] |= follows_product[node.operands[0]];
  }
  return keep;
}

/// A program and its gradients, side by side in one builder.
struct Joint {
  Builder builder;
  PerValue<Value> image;
  PerValue<bool> reached;
  std::vector<Value> gradients;
};

/// The builder's inputs are numbered as `Arguments` are.
Joint differentiate(const Program& program, const Mask& wanted, const Mask& present) {
  std::vector<Type> types = program.inputs();
  for (int round = 0; round < 2; ++round) {
    for (const Value output : program.outputs()) types.push_back(program.type(output));
  }
  Builder builder(program.sets(), types);
  std::vector<Value> inputs(program.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = builder.input(i);
  PerValue<Value> image = builder.splice(program, inputs);

  std::vector<Value> seeds(present.size());
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (present[i]) seeds[i] = builder.input(types.size() - seeds.size() + i);
  }
  Cotangents flowed = pull_back(builder, program, image, seeds, wanted);
  std::vector<Value> gradients;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (!wanted[i]) continue;
    gradients.push_back(flowed.inputs[i] ? flowed.inputs[i] : builder.filled({}, types[i]));
  }
  return {std::move(builder), std::move(image), std::move(flowed.reached), std::move(gradients)};
}

}  // namespace

Forward prepare_forward(const Program& program, const Mask& wanted) {
  invariant(wanted.size() == program.inputs().size(), "one flag is needed for each input");
  Forward forward{.visible = program.outputs().size()};
  for (const Value output : program.outputs()) {
    forward.differentiable.push_back(is_float(program.type(output).dtype));
  }
  const Joint joint = differentiate(program, wanted, forward.differentiable);
  const Program& both = joint.builder.program();

  // A rule may ask for a reduction that the program lacks, as a maximum's does for its winner.
  // Whatever needs no cotangent can be made on the way forward.
  PerValue<bool> needs_cotangent(both);
  for (const Value value : both.values()) {
    const Node& node = both[value];
    needs_cotangent[value] =
        node.op == Op::Input
            ? node.attrs.index >= std::ssize(wanted)
            : std::ranges::any_of(node.operands, [&](Value x) { return needs_cotangent[x]; });
  }
  const PerValue<bool> costly = worth_keeping(both);
  const auto keeps = [&](Value value) { return costly[value] && !needs_cotangent[value]; };
  const PerValue<bool> needed = reachable(both, joint.gradients, keeps);

  PerValue<bool> reached(both);
  for (const Value value : program.values()) reached[joint.image[value]] |= joint.reached[value];
  std::vector<Value> outputs;
  for (const Value output : program.outputs()) outputs.push_back(joint.image[output]);
  for (const Value value : both.values()) {
    if (!needed[value] || needs_cotangent[value]) continue;
    if (both[value].op == Op::Input) forward.saved.push_back(both[value].attrs.index);
    if (!keeps(value)) continue;
    forward.saved.push_back(wanted.size() + outputs.size());
    forward.differentiable.push_back(reached[value]);
    outputs.push_back(value);
  }

  Builder builder(program.sets(), program.inputs());
  forward.program = builder.finish(copy(builder, both, outputs));
  return forward;
}

Backward backward_of(const Forward& forward, const Mask& present, const Mask& wanted) {
  const Program& program = forward.program;
  invariant(present.size() == program.outputs().size(), "one flag is needed for each output");
  const Joint joint = differentiate(program, wanted, present);

  const Program& both = joint.builder.program();
  PerValue<std::optional<std::size_t>> argument(both);
  for (std::size_t i = forward.visible; i < present.size(); ++i) {
    argument[joint.image[program.outputs()[i]]] = program.inputs().size() + i;
  }
  Builder builder(both.sets(), both.inputs());
  const auto read_kept = [&](Builder&, Value value, const Image&) {
    return argument[value] ? builder.input(*argument[value]) : Value();
  };
  Backward backward;
  std::vector<Value> outputs;
  for (const Value gradient : copy(builder, both, joint.gradients, read_kept)) {
    const Node& node = builder.program()[gradient];
    const bool is_cotangent =
        node.op == Op::Input &&
        std::cmp_greater_equal(node.attrs.index, both.inputs().size() - present.size());
    const auto place = std::ranges::find(outputs, gradient);
    backward.gradients.push_back(is_cotangent ? node.attrs.index
                                              : both.inputs().size() + (place - outputs.begin()));
    if (!is_cotangent && place == outputs.end()) outputs.push_back(gradient);
  }
  backward.program = builder.finish(outputs, backward.arguments);
  return backward;
}

}  // namespace tiga::autodiff
