#include "graph/graph.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "graph/edges.h"
#include "support/error.h"

namespace tiga {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Ids = std::vector<std::int64_t>;

IndexSpan view(const Ids& ids) { return std::span(ids); }

Ids values(IndexSpan span) {
  return span.visit([&](const auto* ids) { return Ids(ids, ids + span.size()); });
}

Graph with_degrees(const Ids& degrees) {
  Ids offsets(degrees.size() + 1);
  std::partial_sum(degrees.begin(), degrees.end(), offsets.begin() + 1);
  return Graph::from_csr(view(offsets), view(Ids(offsets.back())), {.num_src = 1});
}

void expect_aligned_and_padded(const IndexArray& array) {
  EXPECT_EQ(std::bit_cast<std::uintptr_t>(array.data()) % kIndexAlignment, 0);
  for (std::int64_t past = 0; past < kIndexPadding; ++past)
    EXPECT_EQ(array[array.size() + past], 0);
}

/// Chunks follow one another without a gap, in rows and in edges, and none is too large.
void expect_chunks_tile(const Adjacency& adjacency) {
  std::int64_t row = 0;
  std::int64_t edge = 0;
  std::int64_t piece = 0;
  for (const Chunk& chunk : adjacency.chunks) {
    ASSERT_EQ(chunk.first_row, row);
    ASSERT_EQ(chunk.first_edge, edge);
    EXPECT_LE(chunk.end_edge - edge + chunk.end_row - row, 3 * kChunkWork);
    edge = chunk.end_edge;
    if (chunk.piece == Chunk::kWholeRows) {
      EXPECT_EQ(edge, adjacency.offsets[chunk.end_row]);
    } else {
      EXPECT_EQ(chunk.piece, piece++);
      EXPECT_EQ(chunk.end_row, row + 1);
    }
    if (edge == adjacency.offsets[chunk.end_row]) row = chunk.end_row;
  }
  EXPECT_EQ(row, adjacency.rows);
  EXPECT_EQ(piece, adjacency.num_pieces());
}

/// Compares one side of a graph with a stable sort of its edges by their end on that side.
void expect_grouped(const Graph& graph, Side side, const Ids& keys, const Ids& others,
                    const Workers& workers) {
  Ids order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t edge) { return keys[edge]; });
  Ids degrees(graph.num(side));
  for (const std::int64_t key : keys) ++degrees[key];
  Ids offsets(degrees.size() + 1);
  std::partial_sum(degrees.begin(), degrees.end(), offsets.begin() + 1);

  EXPECT_EQ(values(graph.degrees(side, workers)), degrees);
  const Adjacency& adjacency = graph.by(side, workers);
  EXPECT_EQ(values(adjacency.offsets), offsets);
  ASSERT_EQ(adjacency.edges, std::ssize(order));
  for (std::int64_t position = 0; position < adjacency.edges; ++position) {
    ASSERT_EQ(adjacency.edge_id(position), order[position]);
    ASSERT_EQ(adjacency.neighbours[position], others[order[position]]);
  }
  EXPECT_EQ(adjacency.edge_ids.empty(), std::ranges::is_sorted(keys));
  expect_aligned_and_padded(adjacency.neighbours);
  if (!adjacency.edge_ids.empty()) expect_aligned_and_padded(adjacency.edge_ids);
  expect_chunks_tile(adjacency);
}

struct Shape {
  std::int64_t num_src = 0;
  std::int64_t num_dst = 0;
  std::int64_t edges = 0;
  bool sorted = false;
  bool wide = false;
};

TEST(Graph, BothGroupingsAreStableSorts) {
  const std::vector<Shape> shapes{
      {.num_src = 0, .num_dst = 0, .edges = 0},
      {.num_src = 3, .num_dst = 5000, .edges = 0},
      {.num_src = 1, .num_dst = 1, .edges = 5000},
      {.num_src = 7, .num_dst = 5, .edges = 40, .wide = true},
      {.num_src = 3, .num_dst = 3001, .edges = kIndexGrain + 1000},
      {.num_src = 1024, .num_dst = 9000, .edges = 20000, .sorted = true, .wide = true},
      {.num_src = 140000, .num_dst = 65537, .edges = 500},  // more rows than a bucket can number
  };
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(cat(shape.num_src, " x ", shape.num_dst, ", ", shape.edges, " edges"));
    std::mt19937_64 random(shape.edges);
    Ids src(shape.edges);
    Ids dst(shape.edges);
    for (std::int64_t& id : src) id = random() % shape.num_src;
    for (std::int64_t& id : dst)
      id = random() % 3 == 0 ? shape.num_dst - 1 : random() % shape.num_dst;
    if (shape.sorted) std::ranges::sort(dst);
    const Workers workers{.threads = 3};
    const Graph graph = Graph::from_coo(
        view(src), view(dst),
        {.num_src = shape.num_src, .num_dst = shape.num_dst, .wide_indices = shape.wide}, workers);
    EXPECT_EQ(graph.index_type(), shape.wide ? DType::I64 : DType::I32);
    expect_grouped(graph, Side::Dst, dst, src, workers);
    expect_grouped(graph, Side::Src, src, dst, workers);
  }
}

TEST(Graph, DisorderOnlyAtATaskBoundaryIsNoticed) {
  Ids dst(kIndexGrain + 2, 1);
  dst[kIndexGrain] = 0;
  const Graph graph = Graph::from_coo(view(dst), view(dst));
  EXPECT_EQ(graph.by(Side::Dst).edge_id(0), kIndexGrain);
}

TEST(Graph, DegreesDoNotBuildTheTransposition) {
  const Graph graph = Graph::from_csr(view({0, 2, 3, 5}), view({0, 2, 1, 0, 1}));
  EXPECT_THAT(values(graph.degrees(Side::Src)), ElementsAre(2, 2, 1));
  EXPECT_EQ(graph.built(Side::Src), nullptr);
}

TEST(Graph, TheTransposeSharesEvenWhatIsBuiltLater) {
  const Graph graph = Graph::from_coo(view({2, 0}), view({1, 0}), {.num_src = 4});
  const Graph transposed = graph.transposed();
  EXPECT_EQ(transposed.num(Side::Src), 2);
  EXPECT_EQ(transposed.num(Side::Dst), 4);
  EXPECT_EQ(&transposed.by(Side::Src), &graph.by(Side::Dst));
  const Adjacency& later = transposed.by(Side::Dst);
  EXPECT_EQ(graph.built(Side::Src), &later);
}

TEST(Chunks, PackWholeRowsByEdgesPlusRows) {
  EXPECT_TRUE(with_degrees({}).by(Side::Dst).chunks.empty());
  const std::int64_t rows = kChunkWork / 4;
  EXPECT_THAT(
      with_degrees(Ids(rows + 1, 3)).by(Side::Dst).chunks,
      ElementsAre(Chunk{0, rows, 0, 3 * rows}, Chunk{rows, rows + 1, 3 * rows, 3 * rows + 3}));
  EXPECT_THAT(with_degrees(Ids(kChunkWork + 1, 0)).by(Side::Dst).chunks,
              ElementsAre(Chunk{0, kChunkWork, 0, 0}, Chunk{kChunkWork, kChunkWork + 1, 0, 0}));
}

TEST(Chunks, CutLongRowsIntoEvenPieces) {
  static_assert(kChunkWork == 2048);
  const Graph graph = with_degrees({4096, 1, 4097, 6144, 0});
  EXPECT_THAT(graph.by(Side::Dst).chunks,
              ElementsAre(Chunk{0, 1, 0, 4096}, Chunk{1, 2, 4096, 4097}, Chunk{2, 3, 4097, 5463, 0},
                          Chunk{2, 3, 5463, 6829, 1}, Chunk{2, 3, 6829, 8194, 2},
                          Chunk{3, 4, 8194, 10242, 3}, Chunk{3, 4, 10242, 12290, 4},
                          Chunk{3, 4, 12290, 14338, 5}, Chunk{4, 5, 14338, 14338}));
  EXPECT_THAT(graph.by(Side::Dst).long_rows, ElementsAre(LongRow{2, 0, 3}, LongRow{3, 3, 6}));
}

TEST(Adjacency, IsRegularIfFewRowsDifferFromTheLast) {
  Ids degrees(100, 4);
  degrees[20] = degrees[50] = 3;
  EXPECT_TRUE(with_degrees(degrees).by(Side::Dst, {}).is_regular);
  for (std::size_t row = 0; row < degrees.size(); row += 3) degrees[row] = 5;
  EXPECT_FALSE(with_degrees(degrees).by(Side::Dst, {}).is_regular);
}

TEST(Edges, InEdgesFollowTheNodesGiven) {
  const Graph graph = Graph::from_coo(view({3, 1, 0, 2}), view({0, 1, 0, 0}));
  const EdgeSelection selection = in_edges(graph, view({2, 1, 3, 0}));
  EXPECT_THAT(values(selection.src.view()), ElementsAre(1, 3, 0, 2));
  EXPECT_THAT(values(selection.dst.view()), ElementsAre(1, 0, 0, 0));
  EXPECT_THAT(values(selection.edge_ids.view()), ElementsAre(1, 0, 2, 3));
  EXPECT_THAT([&] { in_edges(graph, view({0, 4})); },
              ThrowsMessage<Error>(HasSubstr("nodes[1] is 4, but the graph has 4 destinations")));
}

TEST(Edges, SelfLoopsComeLast) {
  const Graph graph = add_self_loops(Graph::from_coo(view({1, 1}), view({1, 0})));
  Ids src(4);
  Ids dst(4);
  graph.list_edges(std::span(src), std::span(dst));
  EXPECT_THAT(src, ElementsAre(1, 1, 0, 1));
  EXPECT_THAT(dst, ElementsAre(1, 0, 0, 1));
}

TEST(Validation, ExtremeValuesDoNotOverflow) {
  EXPECT_THAT([] { Graph::from_coo(view({INT64_MAX}), view({0})); },
              ThrowsMessage<Error>(HasSubstr("a graph of 9223372036854775808 nodes needs")));
  EXPECT_THAT([] { Graph::from_coo(view({0}), view({INT64_MIN})); },
              ThrowsMessage<Error>(HasSubstr("dst[0] is -9223372036854775808")));
  EXPECT_THAT([] { Graph::from_csr(view({0, INT64_MAX, 1}), view({0})); },
              ThrowsMessage<Error>(HasSubstr("row_ptr[2] is 1, less than row_ptr[1]")));
}

}  // namespace
}  // namespace tiga
