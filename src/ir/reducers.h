// The reducers that users name, composed of a program's few reductions.
#pragma once

#include "ir/builder.h"

namespace tiga::ir {

/// The mean of each row's float messages; `empty` for a row with no edges.
Value reduce_mean(Builder& builder, Value message, Map map, Value empty);

/// `combine` over each row; `empty`, not the identity, for a row with no edges.
Value reduce_or(Builder& builder, Combine combine, Value message, Map map, Value empty);

/// -inf for a row with no edges, or with nothing but -inf; the gradient is then 0.
Value reduce_logsumexp(Builder& builder, Value message, Map map);

/// Taken about the mean, so that a large one does not cancel. It is 0 for a row that has too few
/// edges to have one.
Value reduce_variance(Builder& builder, Value message, Map map, bool unbiased);
/// Its square root, with a gradient of 0 where it is 0.
Value reduce_deviation(Builder& builder, Value message, Map map, bool unbiased);

/// The sum of each row's values, weighted by the softmax of its scores, whose shape broadcasts to
/// theirs. A score of -inf masks an edge, and a row with no others gives 0.
Value reduce_softmax(Builder& builder, Value score, Value value, Map map);
/// Those weights themselves, on the edges.
Value edge_softmax(Builder& builder, Value score, Map map);
/// Their logarithms, which stay accurate where the weights underflow.
Value edge_log_softmax(Builder& builder, Value score, Map map);

/// log(exp(a) + exp(b)), which is exactly the one where the other is -inf.
Value log_add_exp(Builder& builder, Value a, Value b);
/// The square root, with a gradient of 0 at 0.
Value safe_sqrt(Builder& builder, Value value);

}  // namespace tiga::ir
