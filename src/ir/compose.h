// Operations that front ends offer, composed of a program's own.
#pragma once

#include "ir/builder.h"

namespace tiga::ir {

/// A name for each axis of a value, as in an einsum. No name repeats.
using Labels = std::vector<int>;

/// Multiplies two values and sums over the labels that `result` lacks. Axes that share a label have
/// one extent, or an extent of 1. If one value is uniform this is a Product, wherever that can be.
Value contract(Builder& builder, Value left, const Labels& left_labels, Value right,
               const Labels& right_labels, const Labels& result);

/// The same for one value or more, a pair at a time: outer products last, and otherwise those with
/// small results first.
Value contract_all(Builder& builder, std::vector<Value> values, std::vector<Labels> labels,
                   const Labels& result);

/// The integers of `index` as int64 positions along an axis of `extent`, on `domain`. One out of
/// range ends the call with an index error; a negative one counts from the end if `wraps`.
Value checked_index(Builder& builder, Value index, std::int64_t extent, Domain domain, bool wraps);

/// The rows of a uniform table that `index` picks, as `checked_index` reads it.
Value look_up(Builder& builder, Value table, Value index, Domain domain, bool wraps);

/// Independent float32 values in [0, 1) for each element of each item. They are a function of
/// `item`, an int64 id, and of `seed`, a uniform one, so that every kernel finds the same.
Value random_uniform(Builder& builder, Value seed, Value item, const Shape& shape);

}  // namespace tiga::ir
