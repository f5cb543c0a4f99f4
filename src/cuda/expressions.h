// The CUDA C++ for operations on scalars, in terms of sources/prelude.cu.
#pragma once

#include <span>
#include <string>

#include "kernel/kernel.h"

namespace tiga::cuda {

std::string type_name(kernel::Type type);
std::string literal(ir::Scalar scalar, DType dtype);
/// `dtype` is that of the last operand. Operands are names or literals.
std::string math_expression(ir::Math math, DType dtype, std::span<const std::string> operands);
std::string cast_expression(DType from, DType to, const std::string& operand);

}  // namespace tiga::cuda
