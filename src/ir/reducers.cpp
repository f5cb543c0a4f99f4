#include "ir/reducers.h"

#include <cmath>

#include "ir/expr.h"

namespace tiga::ir {
namespace {

Expr sum_of(Expr message, Map map) {
  return message.with(message.builder().reduce(Combine::Sum, message, map));
}
Expr on_edges(Expr value, Map map) { return value.with(value.builder().gather(value, map)); }

Expr shift_for(Expr largest) {
  const Expr fixed = largest.with(largest.builder().stop_gradient(largest));
  return select(fixed.apply(Math::Abs) < INFINITY, fixed, 0);
}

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
    return shift_for(score.with(b.reduce(Combine::Max, score, map)));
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
  return safe_sqrt(builder, reduce_variance(builder, message, map, unbiased));
}

Value reduce_softmax(Builder& builder, Value score, Value value, Map map) {
  const Exponentials e({builder, score}, map);
  return sum_of(e.terms * e.terms.with(value), map) * (e.divisor.with(1.0) / e.divisor);
}

Value edge_softmax(Builder& builder, Value score, Map map) {
  const Exponentials e({builder, score}, map);
  return e.terms / on_edges(e.divisor, map);
}

Value edge_log_softmax(Builder& builder, Value score, Map map) {
  const Expr x(builder, score);
  const Exponentials e(x, map);
  return x - on_edges(e.shift, map) - on_edges(e.divisor.apply(Math::Log), map);
}

Value log_add_exp(Builder& builder, Value a, Value b) {
  const Expr x(builder, a);
  const Expr shift = shift_for(x.apply(Math::Max, b));
  const Expr sum = (x - shift).apply(Math::Exp) + (x.with(b) - shift).apply(Math::Exp);
  const Expr has_terms = !equal(sum, 0);
  return select(has_terms, select(has_terms, sum, 1).apply(Math::Log) + shift, -INFINITY);
}

Value safe_sqrt(Builder& builder, Value value) {
  const Expr x(builder, value);
  const Expr is_nonzero = !equal(x, 0);
  return select(is_nonzero, select(is_nonzero, x, 1).apply(Math::Sqrt), 0);
}

}  // namespace tiga::ir
