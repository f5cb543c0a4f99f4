// What a program means: every value computed whole, in float64, by plain loops. Rewrites,
// derivatives and kernels are tested against this; no call of a user's goes through it.
#pragma once

#include "ir/program.h"

namespace tiga::ir {

/// A value on every item of its domain, row-major.
using Array = std::vector<Scalar>;

struct EdgeList {
  std::vector<std::int64_t> src, dst;
  /// For a part that is its own only peer: the owned node that each source copies, the halo last.
  std::vector<std::int64_t> owners;
};

/// Concrete sets for a program.
struct World {
  /// By domain, the uniform one included.
  std::vector<std::int64_t> sizes;
  /// By relation.
  std::vector<EdgeList> graphs;
};

std::vector<Array> interpret(const Program& program, const World& world,
                             std::span<const Array> inputs);

}  // namespace tiga::ir
