// Processors have no instruction for exp or sin, and a call to the C library works on one lane and
// spills every vector register. So these functions are written out in the kernel itself.
#pragma once

#include "cpu/target.h"
#include "kernel/builder.h"

namespace tiga::cpu {

/// Any function, at any number of lanes, in instructions that `print_llvm` accepts. Scalar operands
/// are splatted to the lanes of the others.
kernel::Val math(const Target& target, ir::Math math, kernel::Vals operands);

}  // namespace tiga::cpu
