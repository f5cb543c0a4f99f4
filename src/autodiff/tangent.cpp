#include "autodiff/tangent.h"

#include "support/error.h"

namespace tiga::autodiff {
namespace {

using namespace ir;

std::vector<Value> inputs_of(Builder& builder, std::size_t count) {
  std::vector<Value> inputs(count);
  for (std::size_t i = 0; i < count; ++i) inputs[i] = builder.input(i);
  return inputs;
}

}  // namespace

Program gradient_program(const Program& program, const Mask& moving, const Mask& seeded) {
  Builder builder(program.sets(), program.inputs());
  const Image image = builder.splice(program, inputs_of(builder, moving.size()));
  std::vector<Value> seeds(seeded.size());
  for (std::size_t i = 0; i < seeds.size(); ++i) {
    if (seeded[i]) seeds[i] = builder.add_input(program.type(program.outputs()[i]));
  }
  const std::vector<Value> flowed = pull_back(builder, program, image, seeds, moving).inputs;
  std::vector<Value> gradients;
  for (std::size_t i = 0; i < moving.size(); ++i) {
    if (!moving[i]) continue;
    gradients.push_back(flowed[i] ? flowed[i] : builder.filled({}, program.inputs()[i]));
  }
  return builder.finish(gradients);
}

Tangent tangent_of(const Program& program, const Mask& moving, const Mask& wanted) {
  const std::size_t count = program.inputs().size();
  invariant(moving.size() == count && wanted.size() == program.outputs().size(),
            "one flag is needed for each input and each output");
  const Program gradient = gradient_program(program, moving, wanted);
  Mask cotangents(count, false);
  cotangents.resize(gradient.inputs().size(), true);
  // Its inputs are the program's, the cotangents, and the tangents of the moving inputs.
  const Program transpose =
      gradient_program(gradient, cotangents, Mask(gradient.outputs().size(), true));

  Builder builder(program.sets(), program.inputs());
  std::vector<Value> arguments = inputs_of(builder, count);
  // The transpose of a linear map is the same wherever it is taken.
  for (std::size_t i = count; i < cotangents.size(); ++i) {
    arguments.push_back(builder.filled({}, gradient.inputs()[i]));
  }
  for (std::size_t i = 0; i < count; ++i) {
    const Value tangent = builder.add_input(program.inputs()[i]);
    if (moving[i]) arguments.push_back(tangent);
  }
  const Image image = builder.splice(transpose, arguments);
  std::vector<Value> outputs;
  for (const Value output : transpose.outputs()) outputs.push_back(image[output]);
  Tangent tangent;
  tangent.program = builder.finish(outputs, tangent.arguments);
  return tangent;
}

}  // namespace tiga::autodiff
