#include "rewrite/split_linear.h"

#include <algorithm>
#include <map>

#include "ir/cost.h"
#include "rewrite/analysis.h"
#include "support/text.h"

namespace tiga::rewrite {
namespace {

using namespace ir;

/// A difference of fewer features is likely one of positions: large, close, and cheap to multiply.
/// Split, it lost 5e-4 of its value at an offset of 100 in float32.
constexpr std::int64_t kFewestToSplitSums = 8;
/// Bounds the search through nested sums.
constexpr int kDeepestSum = 8;

/// A part of a product's operand, and the rows of the matrix that multiply it.
struct Term {
  Value value;
  std::int64_t first_row;
  bool negated;
};

class Splitter {
 public:
  Splitter(const Program& program, Context& context)
      : program_(program), context_(context), endpoints_(find_endpoints(program)) {}

  Program run() {
    return transform(program_, [&](Builder& builder, Value value, const Image& image) {
      const Node& node = program_[value];
      image_ = &image;
      if (node.op == Op::Product) return split(builder, value);
      return node.is(Math::Add) ? add_bias(builder, node) : Value();
    });
  }

 private:
  [[nodiscard]] std::int64_t width(Value value) const { return program_.type(value).shape.back(); }

  [[nodiscard]] bool leaves_edges(Value value) const {
    return endpoints_[value] || program_[value].op == Op::Spread;
  }

  /// A value is taken apart only if some part of it can then leave the edges.
  [[nodiscard]] std::vector<Term> terms_of(const Term& whole, int depth) {
    const Node& node = program_[whole.value];
    const bool joins = node.op == Op::Concat && node.attrs.axis + 1 == node.type.shape.size();
    const bool sums = node.is(Math::Add) || node.is(Math::Sub) || node.is(Math::Neg);
    if (leaves_edges(whole.value) || !(joins || sums) || depth == kDeepestSum) return {whole};
    std::vector<Term> terms;
    Term part = whole;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      part.value = node.operands[i];
      part.negated = whole.negated != (node.is(Math::Neg) || (node.is(Math::Sub) && i == 1));
      std::ranges::copy(terms_of(part, depth + 1), std::back_inserter(terms));
      if (joins) part.first_row += width(part.value);
    }
    const auto staying =
        std::ranges::count_if(terms, [&](const Term& term) { return !leaves_edges(term.value); });
    if (joins) return staying < std::ssize(terms) ? terms : std::vector{whole};
    if (staying > 0) return {whole};
    if (context_.options.split_sums && width(whole.value) >= kFewestToSplitSums) return terms;
    context_.remarks.push_back(
        cat("a product is not split over the ", mnemonic(node), " of ", width(whole.value),
            " features, which could cancel: ",
            context_.options.split_sums ? "they are few" : "TIGA_SPLIT_LINEAR is 0"));
    return {whole};
  }

  [[nodiscard]] bool pays(std::span<const Term> terms, std::int64_t columns) const {
    Cost saved = 0;
    std::vector<Map> gathers;
    for (const Term& term : terms) {
      const std::optional<Map>& endpoint = endpoints_[term.value];
      if (!endpoint) continue;
      saved += static_cast<Cost>(width(term.value)) *
               ((static_cast<Cost>(columns) * (1 - (1 / kTypicalDegree))) + kMemoryCost);
      if (std::ranges::count(gathers, *endpoint) == 0) gathers.push_back(*endpoint);
    }
    return saved > static_cast<Cost>(std::ssize(gathers) * columns) * kMemoryCost;
  }

  /// A bias joins a part that moves to the nodes, rather than be added on every edge.
  Value add_bias(Builder& b, const Node& sum) const {
    const std::size_t side = parts_.contains(sum.operands[0]) ? 0 : 1;
    const Value bias = sum.operands[1 - side];
    if (!parts_.contains(sum.operands[side]) || program_.type(bias).domain != kUniform) return {};
    std::vector<Value> parts = parts_.at(sum.operands[side]);
    parts[0] = b.math(Math::Add, {parts[0], (*image_)[bias]});
    return add_up(b, parts);
  }

  static Value add_up(Builder& b, std::span<const Value> parts) {
    Value sum = parts[0];
    for (const Value part : parts.subspan(1)) sum = b.math(Math::Add, {sum, part});
    return sum;
  }

  Value split(Builder& b, Value value) {
    const Node& product = program_[value];
    if (!program_.sets().relation_of(product.type.domain) || endpoints_[value]) return {};
    std::vector<Term> terms = terms_of({product.operands[0], 0, false}, 0);
    const std::string name = cat("product ", to_string(program_.type(product.operands[1]).shape));
    if (terms.size() == 1) return {};
    if (!pays(terms, product.type.shape.back())) {
      context_.remarks.push_back(
          name + " is not split: gathering its parts would cost more than it saves");
      return {};
    }
    context_.remarks.push_back(
        name + " was split, so that its parts on one endpoint can move to the nodes");
    // One product for each endpoint, and one for what stays on the edges.
    std::vector<Value>& parts = parts_[value];
    while (!terms.empty()) {
      const std::optional<Map> endpoint = endpoints_[terms[0].value];
      const auto others = std::ranges::stable_partition(
          terms, [&](const Term& term) { return endpoints_[term.value] == endpoint; });
      const Value part =
          multiply(b, {terms.begin(), others.begin()}, (*image_)[product.operands[1]]);
      terms.erase(terms.begin(), others.begin());
      parts.insert(endpoint ? parts.begin() : parts.end(), part);
    }
    return add_up(b, parts);
  }

  /// A value that comes up twice is multiplied once, by the sum of its rows.
  Value multiply(Builder& b, std::span<const Term> terms, Value matrix) const {
    std::vector<Value> values;
    std::vector<Value> rows;
    for (const Term& term : terms) {
      Value own = b.slice(matrix, 0, term.first_row, width(term.value));
      if (term.negated) own = b.math(Math::Neg, {own});
      const auto seen = std::ranges::find(values, (*image_)[term.value]) - values.begin();
      if (seen < std::ssize(values)) {
        rows[seen] = b.math(Math::Add, {rows[seen], own});
      } else {
        values.push_back((*image_)[term.value]);
        rows.push_back(own);
      }
    }
    return b.product(b.concat(values, b.type(values[0]).shape.size() - 1), b.concat(rows, 0));
  }

  const Program& program_;
  Context& context_;
  Endpoints endpoints_;
  std::map<Value, std::vector<Value>> parts_;  // of each product that was split, endpoints first
  const Image* image_ = nullptr;
};

}  // namespace

Program split_linear(const Program& program, Context& context) {
  return Splitter(program, context).run();
}

}  // namespace tiga::rewrite
