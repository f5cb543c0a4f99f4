#include "graph/windows.h"

#include <algorithm>

#include "graph/runs.h"
#include "graph/validate.h"
#include "support/memory.h"
#include "support/text.h"

namespace tiga {
namespace {

using HostRule = Rule<std::int64_t>;

/// Edges in one task: some microseconds, and a small part of a kernel's window.
constexpr std::int64_t kListingGrain = 16384;
constexpr std::string_view kRemedy =
    "call kernels on the graph itself, which needs no list, or use a smaller one";

/// Where the edges of some rows go. All but the neighbours may be null.
template <typename Index>
struct Lists {
  Index* neighbours;
  Index* ids;
  std::int64_t* offsets;

  [[nodiscard]] Lists from(std::int64_t position, std::int64_t axes) const {
    return {neighbours + position, ids == nullptr ? nullptr : ids + position,
            offsets == nullptr ? nullptr : offsets + (position * axes)};
  }
};

template <typename Index>
void list_range(const HostRule& rule, std::int64_t row, const Lists<Index>& to) {
  const std::int64_t first = rule.firsts[row];
  const std::int64_t length = rule.starts[row + 1] - rule.starts[row];
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i) to.neighbours[i] = static_cast<Index>(first + i);
  if (to.ids == nullptr) return;
  for (std::int64_t i = 0; i < length; ++i)
    to.ids[i] = static_cast<Index>(rule.id_between(row, first + i));
}

/// Repeats the first `length` entries for each of the `rows`, adding `step` from row to row.
/// Doubling what is there takes whole vectors, however short a row is.
template <typename Index>
void repeat_row(Index* out, std::int64_t length, std::int64_t rows, std::int64_t step) {
  for (std::int64_t done = 1; done < rows; done *= 2) {
    Index* const next = out + (done * length);
    const std::int64_t count = std::min(done, rows - done) * length;
    const auto rise = static_cast<Index>(done * step);
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) next[i] = out[i] + rise;
  }
}

template <typename Index>
void list_run(const HostRule& rule, const Run& run, const Lists<Index>& to) {
  const std::int64_t rows = run.end_row - run.first_row;
  for (std::int64_t i = 0; i < run.length; ++i) {
    to.neighbours[i] = static_cast<Index>(run.neighbours[i]);
    for (std::int64_t row = 0; to.ids != nullptr && row < rows; ++row)
      to.ids[(row * run.length) + i] = static_cast<Index>(run.ids[i] + (row * run.id_steps[i]));
    if (to.offsets != nullptr)
      std::copy_n(rule.offsets + (run.taps[i] * rule.axes), rule.axes,
                  to.from(i, rule.axes).offsets);
  }
  repeat_row(to.neighbours, run.length, rows, 1);
  if (to.offsets != nullptr) repeat_row(to.offsets, run.length * rule.axes, rows, 0);
}

template <typename Index>
void list_rows(const HostRule& rule, std::int64_t first, std::int64_t end, const Lists<Index>& to) {
  const auto at = [&](std::int64_t row) {
    return to.from(rule.starts[row] - rule.starts[first], rule.axes);
  };
  if (rule.axes == 0) {
    for (std::int64_t row = first; row < end; ++row) list_range(rule, row, at(row));
    return;
  }
  for_each_run(rule, first, end, to.ids != nullptr,
               [&](const Run& run) { list_run(rule, run, at(run.first_row)); });
}

RowArrays list_all(const ImplicitGraph& graph, const Extras& extras, const Workers& workers) {
  // The list, the graph's own copy of it, and both ends as int64.
  const std::int64_t edge_bytes = 8 * (3 + (extras.offsets ? graph.axes() : 0));
  require_memory(graph.num_edges(), edge_bytes, cat("a list of ", graph.num_edges(), " edges"),
                 kRemedy);
  return list_arrays(graph, graph.given(), 0, graph.num(graph.given()), extras, workers);
}

}  // namespace

RowArrays list_arrays(const ImplicitGraph& graph, Side rows, std::int64_t first, std::int64_t end,
                      const Extras& extras, const Workers& workers) {
  const HostRule rule = graph.rule(rows, true);
  const std::int64_t origin = rule.starts[first];
  const std::int64_t edges = rule.starts[end] - origin;
  const DType dtype = graph.index_type();
  RowArrays lists{{end - first + 1, dtype},
                  {edges, dtype},
                  {extras.ids ? edges : 0, dtype},
                  {extras.offsets ? edges * rule.axes : 0, DType::I64}};
  const std::int64_t grain =
      std::max<std::int64_t>(kListingGrain / (1 + (edges / (end - first + 1))), 1);
  lists.starts.visit([&]<typename Index>(Index* starts) {
    const Lists<Index> to{lists.neighbours.as<Index>(),
                          extras.ids ? lists.ids.as<Index>() : nullptr,
                          extras.offsets ? lists.offsets.as<std::int64_t>() : nullptr};
    starts[end - first] = static_cast<Index>(edges);
    parallel_ranges(end - first, grain, workers, [&](std::int64_t low, std::int64_t high) {
#pragma omp simd
      for (std::int64_t i = low; i < high; ++i)
        starts[i] = static_cast<Index>(rule.starts[first + i] - origin);
      list_rows(rule, first + low, first + high, to.from(starts[low], rule.axes));
    });
  });
  return lists;
}

Window list_window(const ImplicitGraph& graph, Side rows, std::int64_t first, std::int64_t end,
                   const Extras& extras, const Workers& workers) {
  RowArrays lists = list_arrays(graph, rows, first, end, extras, workers);
  return {make_adjacency(std::move(lists.starts).freeze(), std::move(lists.neighbours).freeze(),
                         std::move(lists.ids).freeze()),
          std::move(lists.offsets).freeze()};
}

Graph store_edges(const ImplicitGraph& graph, const Workers& workers) {
  const RowArrays lists = list_all(graph, {}, workers);
  const Graph stored =
      Graph::from_csr(lists.starts.view(), lists.neighbours.view(),
                      {graph.num(opposite(graph.given())), graph.options().wide_indices}, workers);
  return graph.given() == Side::Dst ? stored : stored.transposed();
}

IndexBuffer list_offsets(const ImplicitGraph& graph, const Workers& workers) {
  return list_all(graph, {.offsets = true}, workers).offsets;
}

EdgeSelection in_edges(const ImplicitGraph& graph, IndexSpan nodes, const Workers& workers) {
  validate_destinations(HostIds(nodes, workers), graph);
  const HostRule rule = graph.rule(Side::Dst, true);
  std::vector<std::int64_t> ends{0};
  for (std::int64_t i = 0; i < nodes.size(); ++i) {
    ends.push_back(ends.back() + rule.starts[nodes[i] + 1] - rule.starts[nodes[i]]);
    require_memory(ends.back(), 3 * sizeof(std::int64_t), "a list of the nodes' edges",
                   "pass fewer nodes");
  }
  EdgeSelection edges{.src = {ends.back(), DType::I64},
                      .dst = {ends.back(), DType::I64},
                      .edge_ids = {ends.back(), DType::I64}};
  const Lists<std::int64_t> to{edges.src.as<std::int64_t>(), edges.edge_ids.as<std::int64_t>(),
                               nullptr};
  for (std::int64_t i = 0; i < nodes.size(); ++i) {
    workers.poll();
    list_rows(rule, nodes[i], nodes[i] + 1, to.from(ends[i], rule.axes));
    std::fill_n(edges.dst.as<std::int64_t>() + ends[i], ends[i + 1] - ends[i], nodes[i]);
  }
  return edges;
}

}  // namespace tiga
