// Plain float64 loops, against which the public interface is checked. These tests see nothing of
// src/, and reach the library only through what it exports.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <random>

#include "tiga/tiga.h"

namespace tiga::api_testing {

using Reals = std::vector<double>;
using Ints = std::vector<std::int64_t>;

/// In (-1, 1).
inline Reals random_reals(std::int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  Reals values(count);
  for (double& value : values) value = std::uniform_real_distribution(-1.0, 1.0)(random);
  return values;
}

/// Unsorted edges. The last destination has none.
struct RandomEdges {
  RandomEdges(std::int64_t sources, std::int64_t destinations, std::int64_t edges)
      : num_src(sources), num_dst(destinations), count(edges) {
    std::mt19937 random(edges);
    for (std::int64_t e = 0; e < edges; ++e) {
      src.push_back(static_cast<std::int64_t>(random() % sources));
      dst.push_back(static_cast<std::int64_t>(random() % (destinations - 1)));
    }
  }

  [[nodiscard]] Graph graph() const { return Graph::from_coo(src, dst, num_src, num_dst); }

  std::int64_t num_src, num_dst, count;
  Ints src, dst;
};

inline auto is_near(const Reals& expected, double tolerance = 1e-10) {
  return ::testing::Pointwise(::testing::DoubleNear(tolerance), expected);
}

/// The gradient of <cotangent, oracle()> to `input`, which the oracle reads, by central
/// differences.
inline Reals differences(const std::function<Reals()>& oracle, Reals& input,
                         const Reals& cotangent) {
  constexpr double kStep = 1e-6;
  Reals gradient;
  for (double& x : input) {
    const double centre = std::exchange(x, x + kStep);
    const Reals above = oracle();
    x = centre - kStep;
    const Reals below = oracle();
    x = centre;
    double total = 0;
    for (std::size_t i = 0; i < above.size(); ++i) {
      if (above[i] != below[i]) total += cotangent[i] * (above[i] - below[i]);
    }
    gradient.push_back(total / (2 * kStep));
  }
  return gradient;
}

/// Checks a program's one result, and its gradients to the `wanted` inputs.
inline void expect_like(const std::function<Reals()>& oracle, const MessagePassing& program,
                        const Graph& graph, const Inputs& inputs,
                        const std::vector<std::pair<std::string, Reals*>>& wanted) {
  const Kernel kernel = compile(program, graph, inputs);
  const Reals expected = oracle();
  Reals result(expected.size(), 77);
  kernel(graph, inputs, {result});
  EXPECT_THAT(result, is_near(expected));

  std::vector<std::string> names;
  std::vector<Reals> gradients;
  for (const auto& [name, input] : wanted) {
    names.push_back(name);
    gradients.emplace_back(input->size(), 77);
  }
  const Reals cotangent = random_reals(std::ssize(result), 99);
  kernel.gradient(names)(graph, inputs, {cotangent},
                         std::vector<MutableArray>(gradients.begin(), gradients.end()));
  for (std::size_t i = 0; i < names.size(); ++i) {
    EXPECT_THAT(gradients[i], is_near(differences(oracle, *wanted[i].second, cotangent), 1e-6))
        << names[i];
  }
}

/// A program that gives `function` of the edges' fields and the parameters, with no reduction.
template <typename Function>
MessagePassing on_edges(Function function) {
  return {.edge = [=](auto& /*src*/, auto& /*dst*/, auto& edge,
                      auto& params) { return function(edge, params); },
          .reducer = per_edge()};
}

}  // namespace tiga::api_testing
