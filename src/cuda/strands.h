// The one order in which a feature fold adds its terms on the edges of an implicit graph.
//
// Nothing is stored on those edges, so several steps compute the same score, and each shares it
// among its own number of lanes. They must get the same bits: a softmax subtracts the maximum that
// one step found from the scores of another, and one ulp of 1e9 overflows the exponential.
//
// So the terms are dealt to *strands*, each strand is added in order, and their sums are added in
// pairs. Any power of two of lanes, up to the strands, can follow that tree.
#pragma once

#include <numeric>

#include "cuda/team.h"
#include "kernel/evaluator.h"

namespace tiga::cuda {

struct Strands {
  explicit Strands(std::int64_t its_terms);

  /// When `parts` lanes share the fold, they take this many consecutive terms each in turn.
  [[nodiscard]] std::int64_t run(int parts) const { return std::gcd(terms / parts, kNarrow); }

  /// One lane's sum, where `own` has its terms in order.
  [[nodiscard]] Val add(Evaluator& evaluator, ir::Combine combine,
                        const std::vector<Access>& own) const;
  /// The whole fold, from the sums of each aligned run of `parts` lanes.
  [[nodiscard]] Val finish(const Team& team, ir::Combine combine, Val sum, int parts) const;

  std::int64_t terms;
  /// A power of two that divides the terms, and at most a warp.
  int count;
};

}  // namespace tiga::cuda
