// The order in which a feature fold adds its terms on the edges of an implicit graph.
//
// Nothing is stored on those edges, so several steps compute the same score, some by bands and
// some from lists. They must get the same bits: a softmax subtracts the maximum that one step found
// from the scores of another, and one ulp of 1e9 overflows the exponential.
//
// Bands add the terms one by one, and lists would rather add vectors of them. So the graph decides
// which folds are *ordered*: lists add those one by one too, and a step with any other keeps off
// bands.
#pragma once

#include <set>

#include "graph/implicit.h"
#include "plan/plan.h"

namespace tiga::cpu {

enum class OrderedFolds : std::uint8_t { None, Narrow, All };

OrderedFolds ordered_folds_of(const ImplicitGraph& graph);

/// A step's folds on edges that bands could compute, and whose order is not fixed anyway.
class EdgeFolds {
 public:
  EdgeFolds() = default;
  EdgeFolds(const ir::Program& program, const plan::Step& step);

  /// The least choice that orders the same folds.
  [[nodiscard]] OrderedFolds least(OrderedFolds choice) const;
  [[nodiscard]] std::set<ir::Value> ordered(OrderedFolds choice) const;
  [[nodiscard]] bool all_ordered(OrderedFolds choice) const;

 private:
  std::set<ir::Value> narrow_, wide_;
};

}  // namespace tiga::cpu
