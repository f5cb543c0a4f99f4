// What becomes of the messages into each destination, which are its *row*. All are deterministic.
#pragma once

#include "tiga/handle.h"

namespace tiga::v1 {

class Reducer : public api::Handle<api::Reduction> {
 public:
  using Handle::Handle;
};

/// Every row starts from `identity`. Bool messages are counted, as int64.
Reducer sum(double identity = 0);
/// Here and below, a row with no edges gives `empty`.
Reducer mean(double empty = 0);
/// NaN propagates, and the gradient of a tie goes to its first edge.
Reducer max(double empty = 0);
Reducer min(double empty = 0);
/// The id of the first edge that wins, as int64, or -1.
Reducer argmax();
Reducer argmin();
/// Its gradients are exact at zeros.
Reducer prod();
Reducer logsumexp();
/// 0 for a row with too few edges.
Reducer var(bool unbiased = false);
Reducer stddev(bool unbiased = false);

/// Attention: `edge` returns `Values{score, value}`, and the values are weighted by the softmax of
/// their row's scores. The score's shape is a prefix of the value's. A score of -inf masks an edge.
Reducer online_softmax();

// These two give a row for each edge, in edge order, and so take no `node`.

/// The messages themselves.
Reducer per_edge();
/// The softmax of each row's messages.
Reducer edge_softmax();

}  // namespace tiga::v1
