#include <algorithm>
#include <cmath>
#include <numbers>

#include "api/oracle.h"

namespace tiga::api_testing {
namespace {

using ::testing::ElementsAre;

double step_if(bool holds) { return holds ? 1 : 0; }

TEST(ApiValue, ElementwiseFunctionsAndTheirGradients) {
  constexpr std::int64_t kEdges = 12;
  Reals xs = random_reals(kEdges, 1);
  Reals ys = random_reals(kEdges, 2);
  const auto formulas = [](const Fields& edge, const Fields& params) {
    const Value x = edge["x"];
    const Value y = edge["y"];
    // clang-format off
    return concat({-x, x + y, 1 - x, x * params["k"], x / (y + 2), abs(x), floor(3 * x), ceil(3 * x),
                   sqrt(x + 1), exp(x), expm1(x), log(x + 1), log1p(x), sin(x), cos(x), tanh(x),
                   erf(x), atan2(y, x), pow(x, 5), pow(x + 2, -2), pow(x + 1, y), pow(x, 0),
                   maximum(x, y), minimum(x, 0.25), clamp(x, -0.5, y + 1), where(x < y, x, 2 * y),
                   // NOLINTNEXTLINE(misc-redundant-expression)
                   x <= y, x > y, x >= 0, x == x, x != y, !(x < 0), x < 0 && y < 0, x < 0 || y < 0,
                   sigmoid(x), relu(x), leaky_relu(x, 0.2), elu(x, 0.5), gelu(x), silu(x),
                   softplus(x)}, -1);
    // clang-format on
  };
  const auto oracle = [&] {
    Reals all;
    for (std::int64_t e = 0; e < kEdges; ++e) {
      const double x = xs[e];
      const double y = ys[e];
      const double logistic = 1 / (1 + std::exp(-x));
      // clang-format off
      all.insert(all.end(), {
          -x, x + y, 1 - x, x * 3, x / (y + 2), std::abs(x), std::floor(3 * x), std::ceil(3 * x),
          std::sqrt(x + 1), std::exp(x), std::expm1(x), std::log(x + 1), std::log1p(x), std::sin(x),
          std::cos(x), std::tanh(x), std::erf(x), std::atan2(y, x), std::pow(x, 5),
          std::pow(x + 2, -2), std::pow(x + 1, y), 1, std::max(x, y), std::min(x, 0.25),
          std::clamp(x, -0.5, y + 1), x < y ? x : 2 * y, step_if(x <= y), step_if(x > y),
          step_if(x >= 0), 1, 1, step_if(x >= 0), step_if(std::max(x, y) < 0),
          step_if(std::min(x, y) < 0), logistic, std::max(x, 0.0), std::max(x, 0.2 * x),
          x > 0 ? x : 0.5 * std::expm1(x), x * std::erfc(-x / std::numbers::sqrt2) / 2,
          x * logistic, std::log1p(std::exp(x))});
      // clang-format on
    }
    return all;
  };
  expect_like(oracle, on_edges(formulas), RandomEdges(4, 4, kEdges).graph(),
              {.edge = {{"x", {xs, {kEdges, 1}}}, {"y", {ys, {kEdges, 1}}}}, .params = {{"k", 3}}},
              {{"edge.y", &ys}, {"edge.x", &xs}});
}

TEST(ApiValue, FeatureAxesProductsAndTables) {
  constexpr std::int64_t kEdges = 5;
  Reals xs = random_reals(kEdges * 6, 3);
  Reals w = random_reals(6, 4);
  Reals table = random_reals(4, 5);
  const std::vector<std::int32_t> kinds{3, 0, 1, 3, 2};
  const auto formulas = [](const Fields& edge, const Fields& params) {
    const Value x = edge["x"].reshape({-1, 2, 3});
    EXPECT_THAT(x.shape(), ElementsAre(-1, 2, 3));
    const Value first = x.select(1, 0);
    const Value weight = params["w"];
    return concat({x.sum(-1), x.mean(1), x.amax(2), x.amin(-1), x.norm(-1), first.softmax(1),
                   x.transpose(1, 2).reshape({-1, 6}).slice(1, 1, 3), x.select(-1, -1),
                   linear(first, weight, weight.select(1, 0)), matmul(x.sum(-1), weight),
                   embedding(edge["kind"], params["table"]).unsqueeze(-1),
                   first.sum(1, true) * weight.sum(0, true)},
                  1);
  };
  const auto oracle = [&] {
    Reals all;
    for (std::int64_t e = 0; e < kEdges; ++e) {
      const double* p = &xs[6 * e];
      const double* q = p + 3;
      const double sum_p = p[0] + p[1] + p[2];
      const double sum_q = q[0] + q[1] + q[2];
      const auto each_of_three = [&](const auto& term) {
        for (int i = 0; i < 3; ++i) all.push_back(term(i));
      };
      all.insert(all.end(), {sum_p, sum_q});
      each_of_three([&](int i) { return (p[i] + q[i]) / 2; });
      all.insert(all.end(), {*std::max_element(p, q), *std::max_element(q, q + 3),
                             *std::min_element(p, q), *std::min_element(q, q + 3),
                             std::hypot(p[0], p[1], p[2]), std::hypot(q[0], q[1], q[2])});
      each_of_three([&](int i) {
        return std::exp(p[i]) / (std::exp(p[0]) + std::exp(p[1]) + std::exp(p[2]));
      });
      all.insert(all.end(), {q[0], p[1], p[2], q[2], std::inner_product(p, q, w.data(), w[0]),
                             std::inner_product(p, q, &w[3], w[3])});
      each_of_three([&](int i) { return sum_p * w[i] + sum_q * w[3 + i]; });
      all.push_back(table[kinds[e]]);
      each_of_three([&](int i) { return sum_p * (w[i] + w[3 + i]); });
    }
    return all;
  };
  expect_like(oracle, on_edges(formulas), RandomEdges(4, 4, kEdges).graph(),
              {.edge = {{"x", {xs, {kEdges, 6}}}, {"kind", kinds}},
               .params = {{"w", {w, {2, 3}}}, {"table", table}}},
              {{"edge.x", &xs}, {"params.w", &w}, {"params.table", &table}});
}

TEST(ApiValue, TypesPromoteAsInPyTorch) {
  const std::vector<float> single{1};
  const Reals wide{1};
  const std::vector<std::int8_t> small{1};
  const std::vector<std::uint8_t> byte{1};
  const auto checks = [](const Fields& edge, const Fields& params) {
    using enum DType;
    const Value x = edge["single"];
    const Value n = edge["small"];
    const Values values{x * 2.0,
                        x * params["dt"],
                        x + edge["wide"],
                        params["dt"] * 2,
                        n + 1,
                        n + edge["byte"],
                        n * 0.5,
                        n / n,  // NOLINT(misc-redundant-expression)
                        exp(n),
                        n * x,
                        x > 0,
                        (x > 0) * 2,
                        x.to(BF16),
                        where(x > 0, 1.0, 0.0),
                        n.unsqueeze(1).sum(1)};
    std::vector<DType> dtypes(values.size());
    std::ranges::transform(values, dtypes.begin(), &Value::dtype);
    EXPECT_THAT(dtypes, ElementsAre(F32, F32, F64, F64, I8, I16, F32, F32, F32, F32, Bool, I64, F32,
                                    F32, I64));
    return x;
  };
  compile(on_edges(checks), Graph::dense(1),
          {.edge = {{"single", single}, {"wide", wide}, {"small", small}, {"byte", byte}},
           .params = {{"dt", 0.1}}});
}

TEST(ApiValue, DetachStopsTheGradientAndALengthOfZeroHasNone) {
  const Reals x{0, 0, 3, 4};
  const Graph graph = RandomEdges(2, 2, 2).graph();
  const Inputs inputs{.edge = {{"x", {x, {2, 2}}}}};
  const MessagePassing program = on_edges([](const Fields& edge, const Fields& /*params*/) {
    return edge["x"].norm(1) + edge["x"].detach().sum(1);
  });
  const Reals ones(2, 1);
  Reals dx(4);
  compile(program, graph, inputs).gradient({"edge.x"})(graph, inputs, {ones}, {dx});
  EXPECT_THAT(dx, is_near({0, 0, 0.6, 0.8}));
}

TEST(ApiValue, MasksBytesAndCompoundAssignment) {
  const Graph graph = Graph::dense(3, 1);
  const std::vector<std::uint8_t> bytes{0, 1, 2};
  const Inputs inputs{.edge = {{"n", bytes}}};
  const auto program = on_edges([](auto& edge, auto& /*params*/) {
    const Value n = edge["n"];
    Value total = softplus(n);
    total += (n > 0) * (n < 2);
    total -= (n > 0) + (n < 2);
    total *= 6;
    return total /= 3;
  });
  std::vector<float> result(3);
  compile(program, graph, inputs)(graph, inputs, {result});
  const auto exact = [](double n) { return 2 * std::log1p(std::exp(n)); };
  EXPECT_THAT(result, is_near({exact(0) - 2, exact(1), exact(2) - 2}, 1e-5));
}

}  // namespace
}  // namespace tiga::api_testing
