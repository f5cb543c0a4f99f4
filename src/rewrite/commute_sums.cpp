#include "rewrite/commute_sums.h"

#include <map>

#include "ir/cost.h"
#include "rewrite/analysis.h"
#include "support/text.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

/// Bounds the search through nested sums and factors.
constexpr int kDeepest = 8;

class Commuter {
 public:
  Commuter(const Program& program, Context& context)
      : program_(program),
        context_(context),
        endpoints_(find_endpoints(program)),
        uses_(count_uses(program)) {
    for (const Node& node : program.nodes()) {
      if (is_sum(node)) summed_by_.emplace(node.operands[0], node.attrs.map);
    }
  }

  Program run() {
    return transform(program_, [&](Builder& b, Value value, const Image& image) {
      const Node& node = program_[value];
      image_ = &image;
      if (node.op == Op::Total &&
          summed_by_.contains(node.operands[0])) {  // its rows' sums are there anyway
        return b.total(
            b.reduce(Combine::Sum, image[node.operands[0]], summed_by_.at(node.operands[0])));
      }
      if (!is_sum(node)) return Value();
      map_ = node.attrs.map;
      const Value term = peel_negation(node.operands[0]);
      // This often saves a whole traversal. An implicit graph has its degrees without one.
      if (program_.sets().relation(map_).is_implicit() && same_along_row(term, map_)) {
        const Expr sum(b, sum_of(b, term, {}, 0));
        return where_connected(b, term == node.operands[0] ? sum : -sum, map_);
      }
      if (!frees_product(node.operands[0], map_, 0)) return Value();
      return where_connected(b, sum_of(b, node.operands[0], {}, 0), map_);
    });
  }

 private:
  static bool is_sum(const Node& node) {
    return node.op == Op::Reduce && node.attrs.combine == Combine::Sum;
  }

  [[nodiscard]] Value peel_negation(Value value) const {
    return program_[value].is(Math::Neg) ? program_[value].operands[0] : value;
  }

  [[nodiscard]] bool is_uniform(Value value) const {
    return program_.type(value).domain == kUniform || program_[value].op == Op::Spread;
  }

  /// Whether a value is uniform, or a gather from the row's own node.
  [[nodiscard]] bool same_along_row(Value value, Map map) const {
    const Node& node = program_[peel(program_, peel(program_, value, Op::Broadcast), Op::Reshape)];
    return is_uniform(value) || (node.op == Op::Gather && node.attrs.map == map);
  }

  /// Whether a value is the same for all the features that a product mixes.
  [[nodiscard]] bool is_scale(Value value) const {
    const Node& node = program_[value];
    return node.op == Op::Broadcast && program_.type(node.operands[0]).shape.back() == 1;
  }

  [[nodiscard]] bool product_pays(Value value) const {
    const Shape& matrix = program_.type(program_[value].operands[1]).shape;
    if (endpoints_[value]) return matrix[0] <= matrix[1];  // else hoisting gathers less
    // The wider sums are written and read once a node.
    const auto widening = static_cast<Cost>(matrix[0] - matrix[1]);
    return static_cast<Cost>(size_of(matrix)) * (1 - (1 / kTypicalDegree)) > widening;
  }

  /// Whether the sum of `value` can be taken before a product that nothing else needs.
  [[nodiscard]] bool frees_product(Value value, Map map, int depth, bool scaled = false) const {
    const Node& node = program_[value];
    if (uses_[value] > 1 || depth == kDeepest || is_uniform(value)) return false;
    if (node.op == Op::Product) return product_pays(value);
    const auto in = [&](std::size_t i, bool under_scale) {
      return frees_product(node.operands[i], map, depth + 1, under_scale);
    };
    if (node.op == Op::Reshape) return !scaled && in(0, false);
    if (node.is(Math::Neg)) return in(0, scaled);
    if (node.is(Math::Add) || node.is(Math::Sub)) return in(0, scaled) || in(1, scaled);
    if (!node.is(Math::Mul) && !node.is(Math::Div)) return false;
    const auto past = [&](std::size_t factor) {
      const Value other = node.operands[factor];
      if (same_along_row(other, map)) return in(1 - factor, scaled);
      return is_scale(other) && in(1 - factor, true);
    };
    return past(1) || (node.is(Math::Mul) && past(0));
  }

  /// A value that is the same along each row, on the rows' nodes.
  Value on_nodes(Builder& b, Value value) const {
    const Node& node = program_[value];
    if (is_uniform(value)) return (*image_)[peel(program_, value, Op::Spread)];
    if (node.op == Op::Gather) return where_connected(b, (*image_)[node.operands[0]], map_);
    return b.apply(node.op, {on_nodes(b, node.operands[0])}, node.attrs);
  }

  /// The sum over each row of `value` times `scale`, a value of the new program or none.
  Value sum_of(Builder& b, Value value, Value scale, int depth) {
    const Node& node = program_[value];
    const auto plainly = [&](Value term) {
      return b.reduce(Combine::Sum, scale ? b.math(Math::Mul, {term, scale}) : term, map_);
    };
    if (same_along_row(value, map_)) {
      const Value count =
          scale ? b.reduce(Combine::Sum, scale, map_) : b.cast(b.degree(map_), node.type.dtype);
      return b.math(Math::Mul, {on_nodes(b, value), count});
    }
    if (!frees_product(value, map_, depth, static_cast<bool>(scale)))
      return plainly((*image_)[value]);
    const auto of = [&](std::size_t i, Value by) {
      return sum_of(b, node.operands[i], by, depth + 1);
    };
    if (node.op == Op::Product) {
      context_.remarks.push_back(
          cat("product ", to_string(program_.type(node.operands[1]).shape),
              " moved from the edges to the nodes: it commutes with the sum"));
      return b.product(of(0, scale), (*image_)[node.operands[1]]);
    }
    if (node.operands.size() == 1) return b.apply(node.op, {of(0, scale)}, node.attrs);
    const Math math = node.attrs.math;
    if (math == Math::Add || math == Math::Sub) return b.math(math, {of(0, scale), of(1, scale)});

    const auto is_factor = [&](Value x) { return same_along_row(x, map_) || is_scale(x); };
    const std::size_t factor = math == Math::Div || is_factor(node.operands[1]) ? 1 : 0;
    const Value other = node.operands[factor];
    if (same_along_row(other, map_)) {
      // A node with no edges must not divide by what it holds, or by the zero put in its place.
      const Expr outside(b, on_nodes(b, other));
      return b.math(math, {of(1 - factor, scale), select(has_edges(b, map_), outside, 1)});
    }
    const Expr own(b, (*image_)[program_[other].operands[0]]);
    return of(1 - factor, b.math(math, {scale ? scale : Value(own.with(1.0)), own}));
  }

  const Program& program_;
  Context& context_;
  Endpoints endpoints_;
  PerValue<int> uses_;
  const Image* image_ = nullptr;
  std::map<Value, Map> summed_by_;
  Map map_;
};

}  // namespace

Program commute_sums(const Program& program, Context& context) {
  return Commuter(program, context).run();
}

}  // namespace tiga::rewrite
