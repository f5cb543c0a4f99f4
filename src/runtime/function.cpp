#include "runtime/function.h"

#include <algorithm>
#include <ostream>

#include "rewrite/pipeline.h"

namespace tiga::runtime {

ir::Program Function::optimised(rewrite::Context& context) const {
  context.options = settings_.rewrites;
  context.options.exchange_halos = settings_.backend->is_split();
  context.log = settings_.log;
  if (settings_.log != nullptr) *settings_.log << "== program\n" << to_string(program_);
  return rewrite::optimise(program_, context);
}

Executable Function::compile() const {
  rewrite::Context context;
  ir::Program program = optimised(context);
  return {std::move(program), settings_, std::move(context.remarks)};
}

// Rewriting comes first, so that the adjoint of work that moved to the nodes is there too.
Derivative Function::differentiate(const autodiff::Mask& wanted) const {
  rewrite::Context context{.wanted = wanted};
  const ir::Program program = optimised(context);
  return {autodiff::prepare_forward(program, wanted), settings_, std::move(context.remarks)};
}

Function Function::gradient(std::span<const std::size_t> inputs) const {
  autodiff::Mask wanted(program_.inputs().size());
  for (const std::size_t input : inputs) wanted.at(input) = true;
  autodiff::Mask floats;
  for (const ir::Value output : program_.outputs())
    floats.push_back(is_float(program_.type(output).dtype));
  rewrite::Context context{.wanted = wanted};
  const ir::Program gradient = autodiff::gradient_program(optimised(context), wanted, floats);

  std::vector<ir::Value> in_order;
  for (const std::size_t input : inputs)
    in_order.push_back(
        gradient.outputs()[std::count(wanted.begin(), wanted.begin() + input, true)]);
  ir::Builder builder(gradient.sets(), gradient.inputs());
  return {builder.finish(copy(builder, gradient, in_order)), settings_};
}

Tangent Function::tangent(const autodiff::Mask& moving, const autodiff::Mask& wanted) const {
  rewrite::Context context{.wanted = moving};
  autodiff::Tangent tangent = autodiff::tangent_of(optimised(context), moving, wanted);
  return {{std::move(tangent.program), settings_}, std::move(tangent.arguments)};
}

Derivative::Derivative(autodiff::Forward forward, const Settings& settings,
                       std::vector<std::string> remarks)
    : forward_(std::move(forward)),
      settings_(settings),
      executable_(forward_.program, settings, std::move(remarks)) {}

Gradient Derivative::backward(const autodiff::Mask& present, const autodiff::Mask& wanted) const {
  autodiff::Backward backward = autodiff::backward_of(forward_, present, wanted);
  return {{std::move(backward.program), settings_},
          std::move(backward.arguments),
          std::move(backward.gradients)};
}

Tangent Derivative::tangent(const autodiff::Mask& moving) const {
  autodiff::Tangent tangent =
      autodiff::tangent_of(forward_.program, moving, forward_.differentiable);
  return {{std::move(tangent.program), settings_}, std::move(tangent.arguments)};
}

}  // namespace tiga::runtime
