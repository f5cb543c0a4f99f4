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

}  // namespace tiga::runtime
