#include "graph/partition.h"

#include <gmock/gmock.h>

#include <random>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "graph/rebalance.h"
#include "graph/square.h"

namespace tiga {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Le;

Ids listed(IndexSpan ids) {
  Ids list(ids.size());
  copy_indices(ids, std::span(list), {});
  return list;
}

Ids draw(std::mt19937& random, std::int64_t count, std::int64_t bound) {
  Ids ids(count);
  for (std::int64_t& id : ids) id = std::min(random() % bound, random() % bound);
  return ids;
}

TEST(Symmetrize, DropsLoopsAndRepeatsAndSortsRows) {
  for (const bool wide : {false, true}) {
    const Undirected graph = symmetrize(square(5, {3, 0, 2, 2, 1, 1}, {1, 1, 2, 1, 0, 0}, wide));
    EXPECT_THAT(listed(graph.offsets), ElementsAre(0, 1, 4, 5, 6, 6));
    EXPECT_THAT(listed(graph.neighbours), ElementsAre(1, 0, 2, 3, 1, 1));
  }
}

// An undirected graph takes a short cut, which one edge more or less must rule out.
TEST(Symmetrize, AgreesWithSetsOnGraphsThatAreNearlyUndirected) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 400; ++trial) {
    std::multiset<std::pair<std::int64_t, std::int64_t>> edges;  // destination first
    for (std::int64_t high = 0; high < 5; ++high) {
      for (std::int64_t low = 0; low < high; ++low) {
        if (random() % 2 == 0) edges.insert({{low, high}, {high, low}});
      }
    }
    for (int extra = 0; extra < trial % 4; ++extra) edges.emplace(random() % 5, random() % 5);
    Ids src;
    Ids dst;
    std::vector<std::set<std::int64_t>> expected(5);
    for (const auto& [to, from] : edges) {
      src.push_back(from);
      dst.push_back(to);
      if (from == to) continue;
      expected[to].insert(from);
      expected[from].insert(to);
    }
    const Undirected graph = symmetrize(square(5, src, dst, trial % 3 == 0));
    for (std::int64_t node = 0; node < 5; ++node) {
      const auto row = graph.around(node);
      ASSERT_THAT(Ids(row.begin(), row.end()), testing::ElementsAreArray(expected[node]));
    }
  }
}

TEST(Partition, NumbersInteriorNodesFirstAndEdgesByDestination) {
  for (const bool wide : {false, true}) {
    const Graph graph = square(5, {3, 0, 4, 2, 1}, {0, 1, 3, 0, 4}, wide);
    const Partition all(graph, Ids{0, 0, 0, 2, 2}, 3, {{0, 5}, {0, 5}}, 1);
    EXPECT_THAT(all.node_starts(), ElementsAre(0, 3, 3, 5));
    EXPECT_THAT(listed(all.original_nodes()), ElementsAre(1, 2, 0, 3, 4));
    EXPECT_THAT(listed(all.original_edges()), ElementsAre(1, 0, 3, 2, 4));
    EXPECT_EQ(all.cut(), 2);
    EXPECT_THAT(listed(all.part(0).nodes), ElementsAre(0, 1, 2, 3, 4));
    EXPECT_THAT(listed(all.part(0).edges), ElementsAre(0, 1, 2, 4));
    EXPECT_EQ(all.part(1).graph.num(Side::Dst), 0);
  }
}

TEST(Partition, EachStoredEdgeJoinsTheNodesThatItJoined) {
  std::mt19937 random(1);
  for (std::int64_t hops = 1; hops <= 3; ++hops) {
    const Ids src = draw(random, 9000, 5000);
    const Ids dst = draw(random, 9000, 5000);
    const TypeRanges types{{0, 100, 100, 5000}, {0, 0, 4000, 9000}};
    const Partition all(square(5000, src, dst), draw(random, 5000, 5), 5, types, hops,
                        {.threads = 2});
    const Part part = all.part(hops);
    Ids from(part.edges.size());
    Ids to(part.edges.size());
    part.graph.list_edges(std::span(from), std::span(to));
    ASSERT_FALSE(from.empty());
    for (std::int64_t at = 0; at < part.edges.size(); ++at) {
      const std::int64_t edge = all.original_edges()[part.edges[at]];
      ASSERT_EQ(all.original_nodes()[part.nodes[from[at]]], src[edge]);
      ASSERT_EQ(all.original_nodes()[part.nodes[to[at]]], dst[edge]);
    }
  }
}

TEST(Rebalance, SpreadsOnePartOverAllAndThenChangesNothing) {
  std::mt19937 random(2);
  const Graph graph = square(600, draw(random, 3000, 600), draw(random, 3000, 600));
  const Ids classes = draw(random, 600, 3);
  const Ids degrees = listed(graph.degrees(Side::Dst));
  Ids owners(600);
  ASSERT_TRUE(rebalance(symmetrize(graph), owners, 6, {classes, degrees}));
  Ids nodes(6);
  Ids edges(6);
  for (std::int64_t node = 0; node < 600; ++node) {
    ++nodes[owners[node]];
    edges[owners[node]] += degrees[node];
  }
  EXPECT_THAT(nodes, Each(AllOf(Ge(95), Le(105))));
  EXPECT_THAT(edges, Each(AllOf(Ge(475), Le(525))));
  const Ids before = owners;
  EXPECT_TRUE(rebalance(symmetrize(graph), owners, 6, {classes, degrees}));
  EXPECT_EQ(owners, before);
}

}  // namespace
}  // namespace tiga
