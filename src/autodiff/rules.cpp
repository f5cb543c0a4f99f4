#include "autodiff/rules.h"

#include <numbers>

#include "support/error.h"

namespace tiga::autodiff {
namespace {

using namespace ir;

/// Kinks and ties follow PyTorch, whose users compare against it.
Value of_math(const Site& site, std::size_t operand) {
  const Expr g = site.cotangent;
  const Expr y = site.result;
  const Expr a = site.operands.front();
  const Expr b = site.operands.back();
  const bool first = operand == 0;
  const Expr mine = site.operands[operand];
  const Expr other = first ? b : a;
  switch (site.node.attrs.math) {
    case Math::Neg: return -g;
    case Math::Abs: return select(a > 0, g, select(a < 0, -g, 0));
    case Math::Sqrt: return g * 0.5 / y;
    case Math::Exp: return g * y;
    case Math::Expm1: return g * (y + 1);
    case Math::Log: return g / a;
    case Math::Log1p: return g / (a + 1);
    case Math::Tanh: return g * (1 - y * y);
    case Math::Sigmoid: return g * (y * (1 - y));
    case Math::Erf: return g * ((-(a * a)).apply(Math::Exp) * (2 * std::numbers::inv_sqrtpi));
    case Math::Sin: return g * a.apply(Math::Cos);
    case Math::Cos: return -(g * a.apply(Math::Sin));
    case Math::Add: return g;
    case Math::Sub: return first ? g : -g;
    case Math::Mul: return g * other;
    case Math::Div: return first ? g / b : -(g / b * y);
    case Math::Rem: return first ? g : -(g * (a / b).apply(Math::Trunc));
    case Math::Pow:
      return first ? select(!equal(b, 0), g * (b * a.apply(Math::Pow, b - 1)), 0)
                   : g * select((!equal(a, 0)) | (b < 0), y * a.apply(Math::Log), 0);
    case Math::Atan2: {
      const Expr radius2 = a * a + b * b;
      return g * (first ? b : -a) / select(!equal(radius2, 0), radius2, 1);
    }
    case Math::Max: return select(!(mine < other), select(equal(a, b), g * 0.5, g), 0);
    case Math::Min: return select(!(mine > other), select(equal(a, b), g * 0.5, g), 0);
    case Math::Select: return operand == 1 ? select(a, g, 0) : select(a, g.with(0.0), g);
    case Math::Fma: return operand == 2 ? g : g * site.operands[1 - operand];
    case Math::Floor:
    case Math::Ceil:
    case Math::Trunc:
    case Math::Round:
    case Math::Not:
    case Math::And:
    case Math::Or:
    case Math::Xor:
    case Math::ShiftLeft:
    case Math::ShiftRight:
    case Math::Equal:
    case Math::NotEqual:
    case Math::Less:
    case Math::LessEqual: return {};
  }
  bug("unknown function");
}

Value of_broadcast(const Site& site) {
  const Shape from = site.operands[0].type().shape;
  std::vector<std::size_t> grown;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != site.node.type.shape[axis]) grown.push_back(axis);
  }
  return site.cotangent.builder().fold(Combine::Sum, site.cotangent, grown);
}

Value of_transpose(const Site& site) {
  const Shape& axes = site.node.attrs.shape;
  Shape inverse(axes.size());
  for (std::int64_t axis = 0; axis < std::ssize(axes); ++axis) inverse[axes[axis]] = axis;
  return site.cotangent.builder().transpose(site.cotangent, inverse);
}

Value of_concat(const Site& site, std::size_t operand) {
  const std::size_t axis = site.node.attrs.axis;
  std::int64_t start = 0;
  for (std::size_t i = 0; i < operand; ++i) start += site.operands[i].type().shape[axis];
  return site.cotangent.builder().slice(site.cotangent, axis, start,
                                        site.operands[operand].type().shape[axis]);
}

Value of_fold(const Site& site) {
  const Expr g = site.cotangent;
  const Expr x = site.operands[0];
  if (site.node.attrs.combine == Combine::Sum) return g.builder().broadcast(g, x.type().shape);
  const Expr wins = equal(x, site.result).to(x.type().dtype);
  return wins * (g / g.with(g.builder().fold(Combine::Sum, wins, {site.node.attrs.axis})));
}

/// The product of the other edges of each edge's row. Dividing the whole product by the edge's own
/// factor would be wrong at zeros, and counting zeros would be wrong in the second derivative.
Expr product_of_others(Expr x, Map map) {
  Builder& b = x.builder();
  Builder step(b.sets(), {x.type(), x.type()});
  const Value next = Expr(step, step.input(0)) * Expr(step, step.input(1));
  const Program body = step.finish({&next, 1});
  const std::vector<Value> operands{b.broadcast(x.with(1.0), x.type().shape), x};
  const Expr before = x.with(b.scan_state(b.scan(body, map, false, operands), 0));
  return before * x.with(b.scan_state(b.scan(body, map, true, operands), 0));
}

Value of_reduce(const Site& site) {
  Builder& b = site.cotangent.builder();
  const Expr x = site.operands[0];
  const Map map = site.node.attrs.map;
  const Expr g = x.with(b.gather(site.cotangent, map));
  const auto to_winner = [&](Combine arg) {
    const Expr winner = x.with(b.gather(b.reduce(arg, x, map), map));
    return select(equal(winner, x.with(b.item_id(x.type().domain, winner.type().dtype))), g, 0);
  };
  switch (site.node.attrs.combine) {
    case Combine::Sum: return g;
    case Combine::Prod: return g * product_of_others(x, map);
    case Combine::Max: return to_winner(Combine::ArgMax);
    case Combine::Min: return to_winner(Combine::ArgMin);
    case Combine::ArgMax:
    case Combine::ArgMin: return {};
  }
  bug("unknown reduction");
}

}  // namespace

Value adjoint(const Site& site, std::size_t operand) {
  const Expr g = site.cotangent;
  Builder& b = g.builder();
  const Type type = site.operands[operand].type();
  switch (site.node.op) {
    case Op::Math: return of_math(site, operand);
    case Op::Cast: return g.to(working_type(type.dtype));
    case Op::StopGradient: return {};
    case Op::Check:
    case Op::Spread: return g;
    case Op::Broadcast: return of_broadcast(site);
    case Op::Reshape: return b.reshape(g, type.shape);
    case Op::Transpose: return of_transpose(site);
    case Op::Concat: return of_concat(site, operand);
    case Op::Fold: return of_fold(site);
    case Op::Product:
      return operand == 0 ? b.product(g, b.transpose(site.operands[1], {1, 0}))
                          : b.gram(site.operands[0], g);
    case Op::Gram:
      return operand == 0 ? b.product(site.operands[1], b.transpose(g, {1, 0}))
                          : b.product(site.operands[0], g);
    case Op::Lookup: return b.table_sum(g, site.operands[1], type.shape[0]);
    case Op::TableSum: return b.lookup(g, site.operands[1]);
    case Op::Total: return b.spread(g, type.domain);
    case Op::Gather: return b.reduce(Combine::Sum, g, site.node.attrs.map);
    case Op::Reduce: return of_reduce(site);
    case Op::Join: return operand == 0 ? b.deliver(g, site.node.attrs.map) : Value();
    case Op::Deliver: return b.with_halo(g, site.node.attrs.map);
    case Op::Fetch:
    case Op::Input:
    case Op::Constant:
    case Op::Iota:
    case Op::ItemId:
    case Op::Degree:
    case Op::Offset:
    case Op::Slice:
    case Op::Scan:
    case Op::ScanState:
    case Op::ScanFinal: break;
  }
  bug("an operation with no rule of its own");
}

}  // namespace tiga::autodiff
