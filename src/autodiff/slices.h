// The adjoint of all the slices of one value, taken together. Padding each with zeros and adding
// them up would make code that grows with the square of their number.
#pragma once

#include <vector>

#include "ir/builder.h"

namespace tiga::autodiff {

struct SliceCotangent {
  std::size_t axis;
  std::int64_t start;
  ir::Value value;
};

/// Values of shape `whole` whose sum has each cotangent in its place. Slices that do not overlap
/// share one.
std::vector<ir::Value> join_slices(ir::Builder& builder, std::vector<SliceCotangent> slices,
                                   const ir::Shape& whole);

}  // namespace tiga::autodiff
