#include "testing/derivatives.h"

namespace tiga::testing {

using namespace ir;

autodiff::Mask float_inputs(const Program& program) {
  autodiff::Mask wanted;
  for (const Type& type : program.inputs()) wanted.push_back(is_float(type.dtype));
  return wanted;
}

Program gradient_program(const Program& program) {
  const autodiff::Forward forward = autodiff::prepare_forward(program, float_inputs(program));
  Builder b(program.sets(), program.inputs());
  const auto call = [&](const Program& callee, std::span<const Value> arguments) {
    const PerValue<Value> image = b.splice(callee, arguments);
    std::vector<Value> results = callee.outputs();
    for (Value& result : results) result = image[result];
    return results;
  };
  std::vector<Value> inputs(program.inputs().size());
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = b.input(i);
  const std::vector<Value> outputs = call(forward.program, inputs);

  // What was not saved stays absent, and would fail the backward program that asked for it.
  std::vector<Value> values(inputs.size() + outputs.size());
  for (const std::size_t i : forward.saved) {
    values[i] = i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
  }
  autodiff::Mask present(outputs.size());
  for (std::size_t i = 0; i < forward.visible; ++i) {
    present[i] = forward.differentiable[i];
    values.push_back(present[i] ? b.add_input(b.type(outputs[i])) : Value());
  }
  const autodiff::Backward backward =
      autodiff::backward_of(forward, present, float_inputs(program));
  std::vector<Value> arguments;
  arguments.reserve(backward.arguments.size());
  for (const std::size_t i : backward.arguments) arguments.push_back(values.at(i));
  values.resize(inputs.size() + (2 * outputs.size()));
  for (const Value result : call(backward.program, arguments)) values.push_back(result);
  std::vector<Value> gradients;
  gradients.reserve(backward.gradients.size());
  for (const std::size_t i : backward.gradients) gradients.push_back(values.at(i));
  return b.finish(gradients);
}

}  // namespace tiga::testing
