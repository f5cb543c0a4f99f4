// Reverse accumulation over a program whose values are already in a builder.
#pragma once

#include "ir/builder.h"

namespace tiga::autodiff {

/// One flag for each input, or for each output.
using Mask = std::vector<bool>;

/// The values that vary differentiably with a `wanted` input.
ir::PerValue<bool> active_values(const ir::Program& program, const Mask& wanted);

struct Cotangents {
  /// By input; none where nothing flows.
  std::vector<ir::Value> inputs;
  /// The values that something flowed through.
  ir::PerValue<bool> reached;
};

/// `image` says what each of `program`'s values is in `builder`. `seeds` holds a cotangent, or
/// none, for each output.
Cotangents pull_back(ir::Builder& builder, const ir::Program& program,
                     const ir::PerValue<ir::Value>& image, std::span<const ir::Value> seeds,
                     const Mask& wanted);

}  // namespace tiga::autodiff
