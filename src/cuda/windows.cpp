#include "cuda/windows.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tiga::cuda {
namespace {

/// Enough work for every warp of a large card, in 32 MB for each list.
constexpr std::int64_t kWindowEdges = std::int64_t{1} << 23;
/// The cuts of a window grow with its edges, so they are kept only up to this mean degree. Beyond
/// it each call cuts again, and waits for the device.
constexpr std::int64_t kMostKeptDegree = 8192;
/// To list an edge and gather its values takes about as many instructions as this many pairs of a
/// band. That is an estimate, and has not been measured.
constexpr std::int64_t kPairsForListing = 16;

Indices upload(const Queue& queue, IndexSpan numbers) {
  queue.refuse_capture(kBuilding);
  Indices copy = queue.indices(numbers.size(), numbers.dtype());
  if (!numbers.empty())
    queue.copy(copy.data, numbers.data(), numbers.size() * size_of(numbers.dtype()));
  queue.wait(kBuilding);
  return copy;
}

struct WindowRows {
  std::int64_t first_row, end_row;
  std::shared_ptr<const Adjacency::Cuts> cuts;
};

std::vector<WindowRows> cut_windows(const ImplicitGraph& graph, Side side) {
  const std::int64_t rows = graph.num(side);
  const bool keeps_cuts = graph.num_edges() / kMostKeptDegree <= rows;
  std::vector<WindowRows> windows;
  for (std::int64_t first = 0, end = -1; end < rows; first = end) {
    end = rows == 0 ? 0 : graph.end_of_window(side, first, kWindowEdges);
    windows.push_back(
        {first, end, keeps_cuts ? std::make_shared<const Adjacency::Cuts>() : nullptr});
  }
  return windows;
}

/// Of one side, each made on first need.
struct Resident {
  Lazy<Indices> starts, firsts, grid, offsets, degrees;
  Lazy<std::vector<WindowRows>> windows;
  /// By the logarithm of the height.
  std::array<Lazy<bool>, 7> fills_warps;
};

const Resident& resident(const ImplicitGraph& graph, Side side) {
  using Sides = const std::array<Resident, 2>;
  const auto& sides =
      graph.mirror().get([]() -> std::shared_ptr<const void> { return std::make_shared<Sides>(); });
  return static_cast<Sides*>(sides.get())->at(static_cast<std::size_t>(side));
}

}  // namespace

Rule<std::int64_t> resident_rule(const ImplicitGraph& graph, Side rows, bool with_starts,
                                 const Queue& queue) {
  Rule<std::int64_t> rule = graph.rule(rows, with_starts);
  const auto move = [&](const std::int64_t*& data, const Lazy<Indices>& kept, std::int64_t size) {
    if (data == nullptr) return;
    const auto copy = [&] { return upload(queue, {data, size, DType::I64}); };
    data = static_cast<const std::int64_t*>(kept.get(copy).data);
  };
  const Resident& own = resident(graph, rows);
  const Resident& given = resident(graph, graph.given());
  move(rule.starts, own.starts, graph.num(rows) + 1);
  move(rule.firsts, own.firsts, graph.num(rows));
  move(rule.given_starts, given.starts, graph.num(graph.given()) + 1);
  move(rule.given_firsts, given.firsts, graph.num(graph.given()));
  move(rule.grid, given.grid, (2 + rule.taps) * rule.axes);
  move(rule.offsets, given.offsets, rule.taps * rule.axes);
  return rule;
}

bool fills_warps(const ImplicitGraph& graph, Side rows, std::int64_t height) {
  return resident(graph, rows).fills_warps.at(std::countr_zero<std::uint64_t>(height)).get([&] {
    const Rule<std::int64_t> rule = graph.rule(rows, true);
    std::int64_t pairs = 0;
    for (std::int64_t first = 0; first < graph.num(rows); first += height) {
      const std::int64_t last = std::min(first + height, graph.num(rows)) - 1;
      const std::int64_t end = rule.firsts[last] + (rule.starts[last + 1] - rule.starts[last]);
      pairs += (last + 1 - first) * (end - rule.firsts[first]);
    }
    return pairs / kPairsForListing <= graph.num_edges();
  });
}

void for_each_window(const ImplicitGraph& graph, Side rows, const Extras& extras,
                     const Queue& queue, FunctionRef<void(const Window&)> use) {
  const std::span<const std::int64_t> starts = graph.starts(rows);
  const Rule<std::int64_t> rule = resident_rule(graph, rows, true, queue);
  const auto& windows = resident(graph, rows).windows.get([&] { return cut_windows(graph, rows); });
  const DType dtype = graph.index_type();
  for (const auto& [first, end, cuts] : windows) {
    const std::int64_t edges = starts[end] - starts[first];
    const auto list_if = [&](bool wanted) {
      return wanted ? queue.indices(edges, dtype) : Indices{};
    };
    Rows lists{queue.indices(end - first + 1, dtype), list_if(true), list_if(extras.ids)};
    const Indices offsets =
        extras.offsets ? queue.indices(edges * rule.axes, DType::I64) : Indices{};
    if (rule.axes == 0) {
      queue.launch(Utility::Implicit, "list_ranges",
                   queue.grid_for(std::max(edges, end - first + 1)), rule.starts, rule.given_starts,
                   rule.firsts, rule.given_firsts, rule.is_given, first, end - first, lists.offsets,
                   lists.neighbours, lists.edge_ids);
    } else {
      queue.launch(Utility::Implicit, "list_stencil", queue.grid_for(end - first + 1), rule.starts,
                   rule.given_starts, rule.grid, rule.offsets, rule.axes, rule.taps, rule.is_given,
                   first, end - first, lists.offsets, lists.neighbours, lists.edge_ids,
                   list_if(extras.offsets), offsets.data);
    }
    use({first,
         {std::move(lists), graph.num(opposite(rows)),
          cuts ? cuts : std::make_shared<const Adjacency::Cuts>()},
         offsets});
  }
}

const Indices& degrees_of(const ImplicitGraph& graph, Side side, const Queue& queue) {
  return resident(graph, side).degrees.get([&] { return upload(queue, graph.degrees(side)); });
}

}  // namespace tiga::cuda
