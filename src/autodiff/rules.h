// The derivative of each operation, written with the same operations.
#pragma once

#include "ir/expr.h"

namespace tiga::autodiff {

/// One use of an operation, with its values as they are in the builder that receives the adjoint.
struct Site {
  const ir::Node& node;
  std::vector<ir::Expr> operands;
  ir::Expr result;
  ir::Expr cotangent;
};

/// What the site adds to the cotangent of one float operand, or none. It has the operand's shape;
/// for a uniform operand it may still be on the result's domain. Scans and slices have their own
/// files.
ir::Value adjoint(const Site& site, std::size_t operand);

}  // namespace tiga::autodiff
