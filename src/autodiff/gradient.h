// Differentiation from program to program, and so to any order.
//
// The backward program recomputes every edge value. Node values that took a traversal to make are
// *kept* instead: the forward program returns them as further outputs, and the backward program
// takes them as inputs. They are differentiable outputs, which is how a second derivative finds its
// way back through them.
#pragma once

#include "autodiff/pull_back.h"

namespace tiga::autodiff {

/// Arguments of a backward program are numbered through one list: the forward program's inputs,
/// then its outputs, then the outputs' cotangents.
using Arguments = std::vector<std::size_t>;

struct Forward {
  /// The original program; the kept values follow its outputs. Those are always separate results,
  /// so that a caller may overwrite the visible ones.
  ir::Program program;
  std::size_t visible = 0;

  /// By output: whether it can be given a cotangent.
  Mask differentiable;
  /// The inputs and kept values that any backward program needs.
  Arguments saved;
};

struct Backward {
  ir::Program program;
  Arguments arguments;
  /// Where each wanted input's gradient is, in a list of the arguments that goes on with the
  /// program's outputs. One that is just a cotangent, or equals another, is not copied.
  Arguments gradients;
};

Forward prepare_forward(const ir::Program& program, const Mask& wanted);

/// `present` says which of the forward program's outputs have a cotangent. `wanted` may have fewer
/// inputs than the forward program was prepared for.
Backward backward_of(const Forward& forward, const Mask& present, const Mask& wanted);

}  // namespace tiga::autodiff
