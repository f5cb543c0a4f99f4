#include "ir/reducers.h"

#include "ir/expr.h"

namespace tiga::ir {

Value reduce_mean(Builder& builder, Value message, Map map, Value empty) {
  const Expr sum(builder, builder.reduce(Combine::Sum, message, map));
  const Expr count = sum.with(builder.degree(map)).apply(Math::Max, 1).to(sum.type().dtype);
  return select(has_edges(builder, map), sum / count, sum.with(empty));
}

Value reduce_or(Builder& builder, Combine combine, Value message, Map map, Value empty) {
  const Expr reduced(builder, builder.reduce(combine, message, map));
  return select(has_edges(builder, map), reduced, reduced.with(empty));
}

}  // namespace tiga::ir
