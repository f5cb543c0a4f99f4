#include "rewrite/reorder_contractions.h"

#include <algorithm>

#include "ir/compose.h"
#include "ir/cost.h"
#include "rewrite/analysis.h"
#include "support/text.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

/// A vector times a matrix of each edge's own.
struct Contraction {
  Value vector;
  /// A Product or a Lookup, and a uniform value that is added to it, or none.
  Value source, bias;
  /// Of the matrix, without axes of extent 1, and which of the two is summed.
  Shape shape;
  std::size_t summed = 0;
};

class Reorderer {
 public:
  Reorderer(const Program& program, Context& context)
      : program_(program), context_(context), uses_(count_uses(program)), ends_in_sum_(program) {
    for (const Value value : program.values() | std::views::reverse) {
      const Node& node = program[value];
      const bool linear =
          node.op == Op::Reshape || node.is(Math::Add) || node.is(Math::Sub) || node.is(Math::Mul);
      if ((node.op == Op::Reduce && node.attrs.combine == Combine::Sum) ||
          (linear && ends_in_sum_[value])) {
        for (const Value operand : node.operands) ends_in_sum_[operand] = uses_[operand] == 1;
      }
    }
  }

  Program run() {
    return transform(program_, [&](Builder& b, Value value, const Image& image) {
      const Node& node = program_[value];
      image_ = &image;
      const std::optional<Contraction> found = ends_in_sum_[value] ? match(node) : std::nullopt;
      return found && pays(*found) ? b.reshape(reorder(b, *found), node.type.shape) : Value();
    });
  }

 private:
  [[nodiscard]] std::optional<Contraction> match(const Node& fold) const {
    if (fold.op != Op::Fold || fold.attrs.combine != Combine::Sum) return std::nullopt;
    const Value terms = peel(program_, fold.operands[0], Op::Reshape);
    if (!program_[terms].is(Math::Mul) || uses_[terms] > 1) return std::nullopt;
    const std::span<const std::int64_t> extents(program_.type(fold.operands[0]).shape);
    const bool leads = size_of(extents.first(fold.attrs.axis)) == 1;
    if (!leads && size_of(extents.subspan(fold.attrs.axis + 1)) != 1) return std::nullopt;
    Contraction found{.shape = {extents[fold.attrs.axis], fold.type.size()},
                      .summed = leads ? 0U : 1U};
    if (!leads) std::ranges::reverse(found.shape);

    for (const std::size_t side : {0, 1}) {
      found.vector = vector_of(program_[terms].operands[side], found);
      if (found.vector && find_source(program_[terms].operands[1 - side], found)) return found;
    }
    return std::nullopt;
  }

  /// The operand of a broadcast that repeats it along just the axis that is not summed.
  [[nodiscard]] Value vector_of(Value value, const Contraction& found) const {
    const Node& node = program_[value];
    if (node.op != Op::Broadcast) return {};
    const Shape& from = program_.type(node.operands[0]).shape;
    std::vector<bool> grows;
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      if (node.type.shape[axis] != 1) grows.push_back(from[axis] == 1);
    }
    const bool fits = grows == std::vector{found.summed == 1, found.summed == 0} &&
                      size_of(from) == found.shape[found.summed];
    return fits ? node.operands[0] : Value();
  }

  bool find_source(Value value, Contraction& found) const {
    found.bias = {};
    while (uses_[value] == 1) {
      const Node& node = program_[value];
      if (node.op == Op::Lookup ||
          (node.op == Op::Product && node.type.shape.back() == node.type.size())) {
        found.source = value;
        return true;
      }
      if (node.op == Op::Reshape) {
        value = node.operands[0];
        continue;
      }
      if (!node.is(Math::Add) || found.bias) return false;
      const std::size_t uniform = program_.type(node.operands[0]).domain == kUniform ? 0 : 1;
      found.bias = node.operands[uniform];
      if (program_.type(found.bias).domain != kUniform) return false;
      value = node.operands[1 - uniform];
    }
    return false;
  }

  /// The table, or the matrix that makes each edge's own.
  [[nodiscard]] Value weights_of(const Contraction& found) const {
    const Node& source = program_[found.source];
    return source.operands[source.op == Op::Lookup ? 0 : 1];
  }

  bool pays(const Contraction& found) {
    const auto choices = static_cast<Cost>(program_.type(weights_of(found)).shape[0]);
    const auto matrix = static_cast<Cost>(size_of(found.shape));
    const Cost outer = choices * static_cast<Cost>(found.shape[found.summed]);
    // A looked-up matrix is loaded for each edge, where a tile reuses what it loads.
    const Cost before =
        program_[found.source].op == Op::Lookup ? 2 * matrix : (choices + 1) * matrix;
    const Cost after = outer + (((choices * matrix) + (2 * kMemoryCost * outer)) / kTypicalDegree);
    context_.remarks.push_back(
        cat("a contraction with a matrix ", to_string(found.shape), " of each edge's own ",
            after < before ? "became one with a fixed matrix: "
                           : "stays on the edges: a fixed matrix would take ",
            static_cast<std::int64_t>(after), " operations an edge, against ",
            static_cast<std::int64_t>(before)));
    return after < before;
  }

  Value reorder(Builder& b, const Contraction& found) const {
    const Node& source = program_[found.source];
    const std::int64_t choices = program_.type(weights_of(found)).shape[0];
    const Expr x(b, b.reshape((*image_)[found.vector], {found.shape[found.summed]}));
    const auto outer = [&]() -> Value {
      if (source.op == Op::Product)
        return x.with(b.reshape((*image_)[source.operands[0]], {choices, 1})) * x;
      const Expr index = x.with((*image_)[source.operands[1]])
                             .to(DType::I64)
                             .apply(Math::Max, 0)
                             .apply(Math::Min, choices - 1);
      return select(equal(index, x.with(b.reshape(b.iota(choices, DType::I64), {choices, 1}))), x,
                    0);
    };
    // Labels 0 and 1 are the matrix's axes, and 2 is the choice.
    const int summed = static_cast<int>(found.summed);
    const Value weights =
        b.reshape((*image_)[weights_of(found)], {choices, found.shape[0], found.shape[1]});
    const Value result = contract(b, outer(), {2, summed}, weights, {2, 0, 1}, {1 - summed});
    if (!found.bias) return result;
    return b.math(Math::Add,
                  {result, contract(b, x, {summed}, b.reshape((*image_)[found.bias], found.shape),
                                    {0, 1}, {1 - summed})});
  }

  const Program& program_;
  Context& context_;
  PerValue<int> uses_;
  PerValue<bool> ends_in_sum_;
  const Image* image_ = nullptr;
};

}  // namespace

Program reorder_contractions(const Program& program, Context& context) {
  return Reorderer(program, context).run();
}

}  // namespace tiga::rewrite
