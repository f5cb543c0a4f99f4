// The whole pipeline, from a program to what runs it. A function's gradient is again a function,
// so a host that can differentiate one can differentiate to any order.
#pragma once

#include "autodiff/gradient.h"
#include "autodiff/tangent.h"
#include "runtime/executable.h"

namespace tiga::runtime {

class Derivative;
struct Tangent;

class Function {
 public:
  Function(ir::Program program, Settings settings)
      : program_(std::move(program)), settings_(std::move(settings)) {}

  /// For calls of which no gradient will be taken.
  [[nodiscard]] Executable compile() const;
  /// For calls that will be differentiated with respect to the `wanted` inputs.
  [[nodiscard]] Derivative differentiate(const autodiff::Mask& wanted) const;
  /// For a host that keeps nothing between calls. It takes the inputs and a cotangent for each
  /// float output, and gives the gradients of the inputs with these numbers.
  [[nodiscard]] Function gradient(std::span<const std::size_t> inputs) const;
  /// See `autodiff::tangent_of`.
  [[nodiscard]] Tangent tangent(const autodiff::Mask& moving, const autodiff::Mask& wanted) const;

 private:
  [[nodiscard]] ir::Program optimised(rewrite::Context& context) const;

  ir::Program program_;
  Settings settings_;
};

struct Gradient {
  Function function;
  /// As in `autodiff::Backward`.
  autodiff::Arguments arguments, gradients;
};

struct Tangent {
  Function function;
  /// As in `autodiff::Tangent`.
  autodiff::Arguments arguments;
};

class Derivative {
 public:
  Derivative(autodiff::Forward forward, const Settings& settings, std::vector<std::string> remarks);

  [[nodiscard]] const autodiff::Forward& forward() const { return forward_; }
  /// Runs the forward program.
  [[nodiscard]] const Executable& executable() const { return executable_; }
  /// See `autodiff::backward_of`.
  [[nodiscard]] Gradient backward(const autodiff::Mask& present,
                                  const autodiff::Mask& wanted) const;
  /// Of the forward program, whose kept values have tangents too.
  [[nodiscard]] Tangent tangent(const autodiff::Mask& moving) const;

 private:
  autodiff::Forward forward_;
  Settings settings_;
  Executable executable_;
};

}  // namespace tiga::runtime
