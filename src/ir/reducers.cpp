#include "ir/reducers.h"

#include <cmath>

#include "ir/expr.h"

namespace tiga::ir {
namespace {

Expr sum_of(Expr message, Map map) {
  return message.with(message.builder().reduce(Combine::Sum, message, map));
}
Expr on_edges(Expr value, Map map) { return value.with(value.builder().gather(value, map)); }

/// Exponentials that cannot overflow. The shift cancels from every result, and so needs no
/// derivative; the division by their sum is left to the caller, who can do it on the node.
struct Exponentials {
  Exponentials(Expr score, Map map)
      : shift(finite_maximum(score, map)),
        terms((score - on_edges(shift, map)).apply(Math::Exp)),
        sum(sum_of(terms, map)),
        divisor(select(!equal(sum, 0), sum, 1)) {}

  static Expr finite_maximum(Expr score, Map map) {
    Builder& b = score.builder();
    const Expr largest = score.with(b.stop_gradient(b.reduce(Combine::Max, score, map)));
    return select(largest.apply(Math::Abs) < INFINITY, largest, 0);
  }

  Expr shift, terms, sum, divisor;
};

}  // namespace

Value reduce_mean(Builder& builder, Value message, Map map, Value empty) {
  const Expr sum(builder, builder.reduce(Combine::Sum, message, map));
  const Expr count = sum.with(builder.degree(map)).apply(Math::Max, 1).to(sum.type().dtype);
  return select(has_edges(builder, map), sum / count, sum.with(empty));
}

Value reduce_or(Builder& builder, Combine combine, Value message, Map map, Value empty) {
  const Expr reduced(builder, builder.reduce(combine, message, map));
  return select(has_edges(builder, map), reduced, reduced.with(empty));
}

Value reduce_logsumexp(Builder& builder, Value message, Map map) {
  const Exponentials e({builder, message}, map);
  return select(!equal(e.sum, 0), e.divisor.apply(Math::Log) + e.shift, -INFINITY);
}

Value reduce_variance(Builder& builder, Value message, Map map, bool unbiased) {
  const Expr x(builder, message);
  const Expr degree = x.with(builder.degree(map));
  const auto at_least_one = [&](Expr count) {
    return count.apply(Math::Max, 1).to(x.type().dtype);
  };
  const Expr count = at_least_one(degree);
  // Any centre gives the same variance, once the deviations' own sum is taken off. That also undoes
  // the rounding of the mean, so that equal messages have a variance of exactly 0.
  const Expr centre = x.with(builder.stop_gradient(sum_of(x, map) / count));
  const Expr deviation = x - on_edges(centre, map);
  const Expr drift = sum_of(deviation, map);
  const Expr spread = sum_of(deviation * deviation, map) - drift * (drift / count);
  return select(spread < 0, x.with(0.0), spread) / at_least_one(degree - (unbiased ? 1 : 0));
}

Value reduce_deviation(Builder& builder, Value message, Map map, bool unbiased) {
  const Expr variance(builder, reduce_variance(builder, message, map, unbiased));
  const Expr has_spread = !equal(variance, 0);
  return select(has_spread, select(has_spread, variance, 1).apply(Math::Sqrt), 0);
}

Value reduce_softmax(Builder& builder, Value score, Value value, Map map) {
  const Exponentials e({builder, score}, map);
  return sum_of(e.terms * e.terms.with(value), map) * (e.divisor.with(1.0) / e.divisor);
}

Value edge_softmax(Builder& builder, Value score, Map map) {
  const Exponentials e({builder, score}, map);
  return e.terms / on_edges(e.divisor, map);
}

}  // namespace tiga::ir
