// Forward-mode differentiation, with no rules of its own.
//
// A gradient program is linear in its cotangents, so its own gradient with respect to them is its
// transpose: the program that takes the inputs' tangents to the outputs'.
#pragma once

#include "autodiff/gradient.h"

namespace tiga::autodiff {

/// From the inputs and then the cotangents of the `seeded` outputs, to the gradients of the
/// `moving` inputs. It keeps nothing of a forward call, and recomputes what it needs.
ir::Program gradient_program(const ir::Program& program, const Mask& moving, const Mask& seeded);

struct Tangent {
  /// Gives the tangent of each wanted output, in order. It recomputes what it needs of the values.
  ir::Program program;
  /// Numbered through one list: the original program's inputs, then their tangents.
  Arguments arguments;
};

/// `moving` says which inputs have a tangent, and `wanted` which outputs need one. All are floats.
Tangent tangent_of(const ir::Program& program, const Mask& moving, const Mask& wanted);

}  // namespace tiga::autodiff
