#include "graph/batch.h"

#include <gmock/gmock.h>

#include <array>
#include <span>
#include <utility>
#include <vector>

#include "graph/compare.h"
#include "graph/square.h"
#include "support/error.h"

namespace tiga {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Ends = std::pair<Ids, Ids>;

Ends ends(const Graph& graph) {
  Ends listed{Ids(graph.num_edges()), Ids(graph.num_edges())};
  graph.list_edges(std::span(listed.first), std::span(listed.second));
  return listed;
}

TEST(Batch, JoiningKeepsEdgeOrderAndNodesWithoutEdges) {
  const Graph joined = side_by_side(
      std::array{square(3, {0, 1}, {1, 0}), square(0, {}, {}), square(2, {0}, {1}).transposed()});
  EXPECT_EQ(joined.num(Side::Dst), 5);
  EXPECT_EQ(ends(joined), Ends({0, 1, 4}, {1, 0, 3}));
}

TEST(Batch, SplittingRenumbersScatteredMembersAndKeepsEmptyOnes) {
  const Ids members{2, 0, 2, 0};
  const std::vector<Graph> parts =
      split(square(4, {3, 2, 1}, {1, 0, 3}), {.of_nodes = std::span(members), .count = 4});
  ASSERT_EQ(parts.size(), 4);
  EXPECT_EQ(ends(parts[0]), Ends({1, 0}, {0, 1}));
  EXPECT_EQ(ends(parts[2]), Ends({1}, {0}));
  EXPECT_EQ(parts[1].num(Side::Dst) + parts[3].num(Side::Dst), 0);
}

TEST(Batch, SplittingTrustsNoMembership) {
  const Graph graph = square(2, {0}, {1});
  const auto split_by = [&](const Ids& ids) { split(graph, {std::span(ids), {}, 2}); };
  EXPECT_THAT([&] { split_by({0, 1}); },
              ThrowsMessage<Error>(HasSubstr("node 0 of member 0 to node 1 of member 1")));
  EXPECT_THAT([&] { split_by({2, 2}); }, ThrowsMessage<Error>(HasSubstr("[0] is 2")));
  EXPECT_THAT([&] { split_by({0}); }, ThrowsMessage<Error>(HasSubstr("has 1 entries")));
}

TEST(Compare, IgnoresOrderButCountsRepeats) {
  const Graph graph = square(3, {2, 1, 2}, {0, 0, 0});
  EXPECT_EQ(first_difference(graph, square(3, {2, 2, 1}, {0, 0, 0})), std::nullopt);
  EXPECT_EQ(first_difference(graph, square(3, {1, 2, 1}, {0, 0, 0})),
            (EdgeDifference{.src = 1, .dst = 0, .in_left = 1, .in_right = 2}));
}

}  // namespace
}  // namespace tiga
