#include "runtime/function.h"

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
