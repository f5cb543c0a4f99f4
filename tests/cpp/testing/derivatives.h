// Driving the forward and backward programs, as a host's autograd does.
#pragma once

#include "autodiff/gradient.h"
#include "ir/interpreter.h"

namespace tiga::testing {

autodiff::Mask float_inputs(const ir::Program& program);

/// One program for the gradients of all float inputs. Its inputs are `program`'s, and then a
/// cotangent for each float output. It runs the forward and the backward program in turn.
ir::Program gradient_program(const ir::Program& program);

}  // namespace tiga::testing
