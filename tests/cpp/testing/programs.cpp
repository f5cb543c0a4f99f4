#include "testing/programs.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "graph/adjacency.h"

#include "cpu/schedule.h"

namespace tiga::testing {
namespace {

using namespace ir;

Sets one_graph(bool square, DType index_type, Form form) {
  Sets sets;
  const Domain src = sets.add_domain(square ? "node" : "src");
  const Domain dst = square ? src : sets.add_domain("dst");
  sets.add_relation({sets.add_domain("edge"), src, dst, index_type, {}, {}, form});
  return sets;
}

std::int64_t edge_count(Topology topology, Random& random) {
  switch (topology) {
    case Topology::NoEdges: return 0;
    case Topology::ManyRows:
    case Topology::Regular: return 1100;
    case Topology::Hub: return (2 * kChunkWork) + 300;
    default: return 1 + below(random, 40);
  }
}

}  // namespace

std::int64_t below(Random& random, std::int64_t bound) {
  return static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(bound));
}

OneGraph::OneGraph(bool square, DType index_type, Form form)
    : b(one_graph(square, index_type, form)),
      src(b.sets().nodes(to_src)),
      dst(b.sets().nodes(to_dst)),
      edges(b.sets().edges(to_dst)) {}

World random_world(const Sets& sets, Topology topology, Random& random) {
  World world{.sizes = {1}};
  while (world.sizes.size() < sets.domains.size()) {
    const bool is_large = topology == Topology::ManyRows || topology == Topology::Regular;
    world.sizes.push_back(is_large ? 530 : 1 + below(random, 12));
  }
  for (const Relation& relation : sets.relations) {
    const std::int64_t edges = world.sizes[relation.edges.index()] = edge_count(topology, random);
    const auto ends = [&](Domain domain) {
      const std::int64_t nodes = world.sizes[domain.index()];
      std::vector<std::int64_t> ids(edges, nodes / 2);
      if (topology == Topology::Regular) {
        for (std::int64_t edge = 0; edge < edges; ++edge) ids[edge] = edge % (nodes - 2);
        std::ranges::shuffle(ids, random);
        return ids;
      }
      for (std::int64_t& id : ids) {
        if (topology != Topology::Hub || below(random, 40) == 0) id = below(random, nodes);
      }
      return ids;
    };
    EdgeList& graph = world.graphs.emplace_back(EdgeList{ends(relation.src), ends(relation.dst)});
    if (topology == Topology::Sorted) std::ranges::sort(graph.dst);
  }
  return world;
}

Array random_array(const Type& type, const World& world, Random& random) {
  Array array(world.sizes[type.domain.index()] * type.size());
  for (Scalar& element : array) {
    element = is_float(type.dtype)
                  ? Scalar::real(std::ldexp(static_cast<double>(below(random, 1 << 21)), -20) - 1)
                  : Scalar::integer(below(random, type.dtype == DType::Bool ? 2 : 7) -
                                    (is_signed(type.dtype) ? 3 : 0));
  }
  return array;
}

std::vector<Array> random_inputs(const Program& program, const World& world, Random& random) {
  std::vector<Array> inputs;
  inputs.reserve(program.inputs().size());
  for (const Type& type : program.inputs()) inputs.push_back(random_array(type, world, random));
  return inputs;
}

Array reals(std::initializer_list<double> values) {
  Array array(values.size());
  std::ranges::transform(values, array.begin(), Scalar::real);
  return array;
}

std::vector<double> to_doubles(const Array& array) {
  std::vector<double> values(array.size());
  std::ranges::transform(array, values.begin(), &Scalar::as_real);
  return values;
}

void expect_close(std::span<const Array> actual, std::span<const Array> expected,
                  double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t k = 0; k < actual.size(); ++k) {
    const std::vector<double> got = to_doubles(actual[k]);
    const std::vector<double> want = to_doubles(expected[k]);
    ASSERT_EQ(got.size(), want.size()) << "output " << k;
    double scale = 1;
    for (const double x : want) scale = std::isfinite(x) ? std::max(scale, std::abs(x)) : scale;
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
      ASSERT_NEAR(got[i], want[i], tolerance * scale) << "output " << k << ", element " << i;
    }
  }
}

plan::Plan cpu_plan(ir::Program program) {
  return plan::make_plan(std::move(program), cpu::kPrices);
}

}  // namespace tiga::testing
