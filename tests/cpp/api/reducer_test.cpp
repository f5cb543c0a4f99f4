#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/oracle.h"

namespace tiga::api_testing {
namespace {

using Fold = std::function<double(const Reals&)>;

double total_of(const Reals& row) { return std::reduce(row.begin(), row.end()); }

double exponentials_of(const Reals& row) {
  return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(),
                               [](double x) { return std::exp(x); });
}

double variance_of(const Reals& row, std::int64_t lost) {
  const auto count = static_cast<double>(row.size());
  double squares = 0;
  for (const double x : row) squares += std::pow(x - total_of(row) / count, 2);
  return squares / std::max(count - static_cast<double>(lost), 1.0);
}

class ApiReducer : public ::testing::Test {
 protected:
  [[nodiscard]] std::vector<Reals> rows() const {
    std::vector<Reals> all(edges.num_dst);
    for (std::int64_t e = 0; e < edges.count; ++e)
      all[edges.dst[e]].push_back(w[e] * x[edges.src[e]]);
    return all;
  }

  static MessagePassing weighted(const Reducer& reducer) {
    return {[](auto& src, auto& /*dst*/, auto& edge) { return edge["w"] * src["x"]; }, reducer};
  }

  void expect_folds(const Reducer& reducer, const Fold& fold) {
    const auto oracle = [&] {
      Reals result;
      std::ranges::transform(rows(), std::back_inserter(result), fold);
      return result;
    };
    expect_like(oracle, weighted(reducer), graph, inputs, {{"src.x", &x}, {"edge.w", &w}});
  }

  RandomEdges edges{5, 7, 20};
  Graph graph = edges.graph();
  Reals x = random_reals(5, 1);
  Reals w = random_reals(20, 2);
  Inputs inputs{.src = {{"x", x}}, .edge = {{"w", w}}};
};

TEST_F(ApiReducer, SumsMeansAndProducts) {
  expect_folds(sum(2), [](const Reals& row) { return 2 + total_of(row); });
  expect_folds(mean(-3), [](const Reals& row) {
    return row.empty() ? -3 : total_of(row) / static_cast<double>(row.size());
  });
  expect_folds(prod(), [](const Reals& row) {
    return std::reduce(row.begin(), row.end(), 1.0, std::multiplies());
  });
}

TEST_F(ApiReducer, Extremes) {
  expect_folds(max(), [](const Reals& row) { return row.empty() ? 0 : std::ranges::max(row); });
  expect_folds(min(INFINITY),
               [](const Reals& row) { return row.empty() ? INFINITY : std::ranges::min(row); });
}

TEST_F(ApiReducer, SpreadAndLogSumExp) {
  expect_folds(var(true), [](const Reals& row) { return variance_of(row, 1); });
  expect_folds(stddev(), [](const Reals& row) { return std::sqrt(variance_of(row, 0)); });
  expect_folds(logsumexp(), [](const Reals& row) { return std::log(exponentials_of(row)); });
}

TEST_F(ApiReducer, EdgeSoftmax) {
  const auto oracle = [&] {
    Reals weights;
    for (std::int64_t e = 0; e < edges.count; ++e)
      weights.push_back(std::exp(w[e] * x[edges.src[e]]) / exponentials_of(rows()[edges.dst[e]]));
    return weights;
  };
  expect_like(oracle, weighted(edge_softmax()), graph, inputs, {{"edge.w", &w}});
}

TEST_F(ApiReducer, WinnersAreEdgeIds) {
  const Ints src{0, 0, 0};
  const Ints dst{0, 2, 0};
  const Reals one{1};
  const Reals weights{-3, -1, -2};
  const Graph small = Graph::from_coo(src, dst, 1, 4);
  const Inputs given{.src = {{"x", one}}, .edge = {{"w", weights}}};
  Ints winners(4);
  compile(weighted(argmax()), small, given)(small, given, {winners});
  EXPECT_EQ(winners, (Ints{2, -1, 1, -1}));
  compile(weighted(argmin()), small, given)(small, given, {winners});
  EXPECT_EQ(winners, (Ints{0, -1, 1, -1}));
}

TEST_F(ApiReducer, AttentionWithTwoHeads) {
  Reals k = random_reals(edges.num_src * 6, 3);
  Reals q = random_reals(edges.num_dst * 6, 4);
  const MessagePassing attention{
      .edge = [](auto& src, auto& dst,
                 auto& /*edge*/) { return Values{(dst["q"] * src["k"]).sum(-1), tanh(src["k"])}; },
      .reducer = online_softmax()};
  const auto oracle = [&] {
    Reals result(q.size());
    Reals totals(q.size());
    for (std::int64_t e = 0; e < edges.count; ++e) {
      for (std::int64_t f = 0; f < 6; ++f) {
        const double* query = &q[6 * edges.dst[e] + f / 3 * 3];
        const double weight =
            std::exp(std::inner_product(query, query + 3, &k[6 * edges.src[e] + f / 3 * 3], 0.0));
        result[6 * edges.dst[e] + f] += weight * std::tanh(k[6 * edges.src[e] + f]);
        totals[6 * edges.dst[e] + f] += weight;
      }
    }
    for (std::size_t i = 0; i < q.size(); ++i) result[i] /= totals[i] > 0 ? totals[i] : 1;
    return result;
  };
  expect_like(
      oracle, attention, graph,
      {.src = {{"k", {k, {edges.num_src, 2, 3}}}}, .dst = {{"q", {q, {edges.num_dst, 2, 3}}}}},
      {{"src.k", &k}, {"dst.q", &q}});
}

}  // namespace
}  // namespace tiga::api_testing
