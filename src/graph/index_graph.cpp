#include "graph/index_graph.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

#include "graph/degrees.h"
#include "graph/group.h"
#include "graph/validate.h"
#include "support/error.h"
#include "support/lazy.h"
#include "support/memory.h"

namespace tiga {
namespace {

constexpr std::int64_t kMaxNarrow = std::numeric_limits<std::int32_t>::max() - kIndexPadding;
/// Entries that are copied and then examined while they are in the nearest cache.
constexpr std::int64_t kBlock = 2048;

/// What one pass over an index finds out.
struct Survey {
  /// The bits that any entry has. Unless they fit the copy's type, the rest means nothing.
  std::atomic<std::int64_t> bits = 0;
  std::atomic<std::int64_t> largest = -1;
  std::atomic<bool> sorted = true;
};

template <typename In, typename Out>
In copy_block(const In* in, Out* out, std::int64_t count) {
  In bits = 0;
#pragma omp simd reduction(| : bits)
  for (std::int64_t i = 0; i < count; ++i) {
    const In id = in[i];
    bits |= id;
    out[i] = static_cast<Out>(id);
  }
  return bits;
}

/// Whether `holds(ids + i)` throughout. Unlike a search, the loop is vectorised.
template <typename Index, typename Test>
bool holds_throughout(const Index* ids, std::int64_t count, const Test& holds) {
  Index failures = 0;
#pragma omp simd reduction(+ : failures)
  for (std::int64_t i = 0; i < count; ++i) failures += holds(ids + i) ? 0 : 1;
  return failures == 0;
}

template <typename In, typename Out>
void survey_range(const In* in, Out* out, std::int64_t first, std::int64_t end, Survey& survey) {
  In bits = 0;
  auto largest = static_cast<Out>(survey.largest);
  bool sorted = survey.sorted;
  for (std::int64_t at = first; at < end; at += kBlock) {
    const std::int64_t count = std::min(kBlock, end - at);
    bits |= copy_block(in + at, out + at, count);
    const std::int64_t skipped = at == first ? 1 : 0;
    sorted = sorted && holds_throughout(out + at + skipped, count - skipped,
                                        [](const Out* id) { return id[-1] <= *id; });
    if (sorted) {
      largest = std::max(largest, out[at + count - 1]);
    } else if (!holds_throughout(out + at, count, [=](const Out* id) { return *id <= largest; })) {
      largest = *std::max_element(out + at, out + at + count);
    }
  }
  survey.bits |= bits;
  if (!sorted) survey.sorted = false;
  std::int64_t known = survey.largest;
  while (known < largest && !survey.largest.compare_exchange_weak(known, largest)) {
  }
}

IndexArray copy_and_survey(IndexSpan index, DType dtype, Survey& survey, const Workers& workers) {
  IndexBuffer copy(index.size(), dtype);
  parallel_ranges(index.size(), kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
    index.visit([&](const auto* in) {
      copy.visit([&](auto* out) { survey_range(in, out, first, end, survey); });
    });
  });
  for (std::int64_t seam = kIndexGrain; seam < index.size(); seam += kIndexGrain) {
    if (copy[seam - 1] > copy[seam]) survey.sorted = false;
  }
  return std::move(copy).freeze();
}

[[noreturn]] void refuse(IndexSpan index, std::optional<std::int64_t> nodes) {
  std::int64_t at = 0;
  while (at + 1 < index.size() && index[at] >= 0 && (!nodes || index[at] < *nodes)) ++at;
  if (index[at] < 0 || !nodes) {
    fail(ErrorKind::Index, "index[", at, "] is ", index[at],
         ", but an index cannot be negative; number the slots from 0");
  }
  fail(ErrorKind::Index, "index[", at, "] is ", index[at], ", but there are ", *nodes,
       " slots; correct the index or provide more slots");
}

void require_nodes(std::int64_t nodes) {
  if (fits_in_memory(nodes, kMinNodeBytes)) return;
  require_memory(nodes, kMinNodeBytes, cat("an index that reaches slot ", nodes),
                 "renumber the slots from 0, with torch.unique(return_inverse=True) say");
}

/// Short rows are filled with one store of this many entries, which later rows overwrite.
constexpr std::int64_t kFill = 16;

template <typename Index>
void expand_chunk(const Index* offsets, const Chunk& chunk, Index* index) {
  for (std::int64_t row = chunk.first_row; row < chunk.end_row; ++row) {
    std::int64_t edge = std::max<std::int64_t>(offsets[row], chunk.first_edge);
    const auto end = std::min<std::int64_t>(offsets[row + 1], chunk.end_edge);
    for (; edge < end && edge + kFill <= chunk.end_edge; edge += kFill) {
#pragma omp simd
      for (std::int64_t i = 0; i < kFill; ++i) index[edge + i] = static_cast<Index>(row);
    }
    for (; edge < end; ++edge) index[edge] = static_cast<Index>(row);
  }
}

}  // namespace

struct IndexGraph::Storage {
  Storage(IndexArray given, std::int64_t count, bool in_order)
      : index(std::move(given)), nodes(count), sorted(in_order) {}

  IndexArray index;
  std::int64_t nodes;
  bool sorted;
  Lazy<Adjacency> rows;
  Lazy<IndexArray> degrees;
};

IndexGraph::IndexGraph(IndexArray index, std::int64_t nodes, bool sorted)
    : storage_(std::make_shared<const Storage>(std::move(index), nodes, sorted)) {}

IndexGraph IndexGraph::from_index(IndexSpan index, std::optional<std::int64_t> nodes, bool wide,
                                  const Workers& workers) {
  invariant(nodes.value_or(0) >= 0, "a count is not negative");
  wide |= std::max(index.size(), nodes.value_or(0)) > kMaxNarrow;
  Survey survey;
  IndexArray copy = copy_and_survey(index, wide ? DType::I64 : DType::I32, survey, workers);
  if (survey.bits < 0) refuse(index, nodes);
  const bool fits =
      survey.bits <= std::numeric_limits<std::int32_t>::max() && survey.largest < kMaxNarrow;
  if (!wide && !fits) return from_index(index, nodes, true, workers);
  if (nodes && survey.largest >= *nodes) refuse(index, nodes);
  require_nodes(nodes ? *nodes - 1 : survey.largest.load());
  return {std::move(copy), nodes ? *nodes : survey.largest + 1, survey.sorted};
}

std::optional<IndexGraph> IndexGraph::from_pointer(IndexSpan pointer, std::int64_t edges, bool wide,
                                                   const Workers& workers) {
  const std::int64_t nodes = pointer.size() - 1;
  const DType dtype = wide || std::max(nodes, edges) > kMaxNarrow ? DType::I64 : DType::I32;
  Survey survey;
  IndexArray offsets = copy_and_survey(pointer, dtype, survey, workers);
  const bool fits = survey.bits >= 0 && survey.bits / 2 <= edges &&
                    (dtype == DType::I64 || std::in_range<std::int32_t>(survey.bits.load()));
  if (nodes < 0 || !fits || !survey.sorted || offsets[0] != 0 || offsets[nodes] != edges) return {};

  const IndexBuffer buffer(edges, dtype);
  const IndexArray index = IndexBuffer(buffer).freeze();
  Adjacency rows = make_loops(std::move(offsets), index);
  constexpr std::int64_t kChunks = kIndexGrain / kChunkWork;
  parallel_ranges(std::ssize(rows.chunks), kChunks, workers, [&](auto first, auto end) {
    buffer.visit([&]<typename Index>(Index* out) {
      for (auto i = first; i < end; ++i)
        expand_chunk(rows.offsets.as<Index>(), rows.chunks[i], out);
    });
  });
  IndexGraph graph(index, nodes, true);
  graph.storage_->rows.get([&] { return std::move(rows); });
  return graph;
}

std::int64_t IndexGraph::num(Side /*side*/) const { return storage_->nodes; }

std::int64_t IndexGraph::num_edges() const { return storage_->index.size(); }

DType IndexGraph::index_type() const { return storage_->index.dtype(); }

const IndexArray& IndexGraph::index() const { return storage_->index; }

bool IndexGraph::is_sorted() const { return storage_->sorted; }

const Adjacency& IndexGraph::rows(const Workers& workers) const {
  return storage_->rows.get([&] {
    const IndexArray& ids = index();
    if (is_sorted())
      return make_loops(find_row_starts(ids, storage_->nodes, ids.dtype(), workers), ids);
    Adjacency grouped = group_edges(ids, ids, storage_->nodes, ids.dtype(), workers);
    grouped.is_local = false;  // the neighbours are in order, but the edges' own fields are not
    return grouped;
  });
}

const IndexArray& IndexGraph::degrees(const Workers& workers) const {
  return storage_->degrees.get([&] {
    if (is_sorted() || storage_->rows.peek() != nullptr) return row_lengths(rows(workers), workers);
    return count_occurrences(index(), storage_->nodes, workers);
  });
}

}  // namespace tiga
