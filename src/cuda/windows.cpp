#include "cuda/windows.h"

namespace tiga::cuda {
namespace {

/// Enough work for every warp of a large card, in 32 MB for each list.
constexpr std::int64_t kWindowEdges = std::int64_t{1} << 23;
/// The cuts of a window grow with its edges, so they are kept only up to this mean degree. Beyond
/// it each call cuts again, and waits for the device.
constexpr std::int64_t kMostKeptDegree = 8192;

Indices upload(const Queue& queue, IndexSpan numbers) {
  queue.refuse_capture(kBuilding);
  Indices copy = queue.indices(numbers.size(), numbers.dtype());
  if (!numbers.empty())
    queue.copy(copy.data, numbers.data(), numbers.size() * size_of(numbers.dtype()));
  queue.wait(kBuilding);
  return copy;
}

/// The arrays of one side's `Rule`, and its windows.
struct SideRule {
  struct Span {
    std::int64_t first_row, end_row;
    std::shared_ptr<const Adjacency::Cuts> cuts;
  };

  SideRule(const ImplicitGraph& graph, Side side, const Queue& queue) {
    const Rule<std::int64_t> rule = graph.rule(side, true);
    const std::int64_t rows = graph.num(side);
    const auto copy = [&](const std::int64_t* data, std::int64_t size) {
      return upload(queue, {data, size, DType::I64});
    };
    starts = copy(rule.starts, rows + 1);
    firsts = copy(rule.firsts, rule.axes == 0 ? rows : 0);
    grid = copy(rule.grid, (2 + rule.taps) * rule.axes);
    offsets = copy(rule.offsets, rule.taps * rule.axes);
    const bool keeps_cuts = graph.num_edges() / kMostKeptDegree <= rows;
    for (std::int64_t first = 0, end = -1; end < rows; first = end) {
      end = rows == 0 ? 0 : graph.end_of_window(side, first, kWindowEdges);
      windows.push_back(
          {first, end, keeps_cuts ? std::make_shared<const Adjacency::Cuts>() : nullptr});
    }
  }

  Indices starts, firsts, grid, offsets;
  std::vector<Span> windows;
};

struct Resident {
  Lazy<SideRule> rule;
  Lazy<Indices> degrees;
};

const Resident& resident(const ImplicitGraph& graph, Side side) {
  using Sides = const std::array<Resident, 2>;
  const auto& sides =
      graph.mirror().get([]() -> std::shared_ptr<const void> { return std::make_shared<Sides>(); });
  return static_cast<Sides*>(sides.get())->at(static_cast<std::size_t>(side));
}

const SideRule& rule_of(const ImplicitGraph& graph, Side side, const Queue& queue) {
  return resident(graph, side).rule.get([&] { return SideRule(graph, side, queue); });
}

}  // namespace

void for_each_window(const ImplicitGraph& graph, Side rows, const Extras& extras,
                     const Queue& queue, FunctionRef<void(const Window&)> use) {
  const Rule<std::int64_t> host = graph.rule(rows, true);
  const SideRule& own = rule_of(graph, rows, queue);
  const SideRule& given = rule_of(graph, graph.given(), queue);
  const DType dtype = graph.index_type();
  for (const auto& [first, end, cuts] : own.windows) {
    const std::int64_t edges = host.starts[end] - host.starts[first];
    const auto list_if = [&](bool wanted) {
      return wanted ? queue.indices(edges, dtype) : Indices{};
    };
    Rows lists{queue.indices(end - first + 1, dtype), list_if(true), list_if(extras.ids)};
    const Indices offsets =
        extras.offsets ? queue.indices(edges * host.axes, DType::I64) : Indices{};
    if (host.axes == 0) {
      queue.launch(Utility::Implicit, "list_ranges",
                   queue.grid_for(std::max(edges, end - first + 1)), own.starts.data,
                   given.starts.data, own.firsts.data, given.firsts.data, host.is_given, first,
                   end - first, lists.offsets, lists.neighbours, lists.edge_ids);
    } else {
      queue.launch(Utility::Implicit, "list_stencil", queue.grid_for(end - first + 1),
                   own.starts.data, given.starts.data, own.grid.data, own.offsets.data, host.axes,
                   host.taps, host.is_given, first, end - first, lists.offsets, lists.neighbours,
                   lists.edge_ids, list_if(extras.offsets), offsets.data);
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
