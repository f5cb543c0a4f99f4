#include "graph/implicit.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ranges>

#include "graph/runs.h"
#include "support/error.h"
#include "support/memory.h"

namespace tiga {
namespace {

using Numbers = std::vector<std::int64_t>;

/// Edges are counted in a double first. Below this their exact count, and twice it, fit 64 bits.
constexpr double kMostEdges = 4e18;
/// Offsets are negated and compared with extents, which must not overflow.
constexpr std::int64_t kLongestOffset = std::int64_t{1} << 62;
/// What a call on blocks keeps for a row: its start and first neighbour, a degree and a result.
constexpr std::int64_t kRowBytes = 24;

/// A graph is of no use unless there is room for a byte on each node.
void require_nodes(double nodes, std::string_view what) {
  require_memory(static_cast<std::int64_t>(std::min(nodes, kMostEdges)), 1,
                 cat("one byte for each of the ", nodes, " nodes of ", what), "use fewer nodes");
}

void validate(const Stencil& stencil) {
  const std::size_t axes = stencil.dims.size();
  if (axes == 0 || axes > kMaxGridAxes)
    fail(ErrorKind::Value, "dims has ", axes, " axes; pass from 1 to ", kMaxGridAxes);
  double nodes = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    if (stencil.dims[axis] < 0)
      fail(ErrorKind::Value, "dims[", axis, "] is ", stencil.dims[axis], "; pass 0 or more");
    nodes *= static_cast<double>(std::max<std::int64_t>(stencil.dims[axis], 1));
  }
  require_nodes(nodes, "the grid");
  if (stencil.periodic.size() != axes) {
    fail(ErrorKind::Value, "periodic has ", stencil.periodic.size(), " entries, but dims has ",
         axes, "; pass one bool, or one for each axis");
  }
  if (std::ssize(stencil.offsets) > kMaxTaps) {
    fail(ErrorKind::Value, "offsets has more entries than the limit of ", kMaxTaps,
         "; use Graph.dense for all pairs");
  }
  for (std::size_t i = 0; i < stencil.offsets.size(); ++i) {
    if (stencil.offsets[i].size() != axes) {
      fail(ErrorKind::Value, "offsets[", i, "] has ", stencil.offsets[i].size(),
           " entries, but dims has ", axes, "; pass one for each axis");
    }
    for (const std::int64_t step : stencil.offsets[i]) {
      if (step < -kLongestOffset || step > kLongestOffset)
        fail(ErrorKind::Value, "offsets[", i, "] holds ", step, "; pass at most 2**62 either way");
    }
  }
}

/// The shortest move that ends where `offset` does, on an axis that wraps.
std::int64_t wrapped(std::int64_t offset, std::int64_t extent) {
  if (extent == 0) return 0;
  const std::int64_t forwards = ((offset % extent) + extent) % extent;
  return 2 * forwards > extent ? forwards - extent : forwards;
}

}  // namespace

std::vector<Block> blocks_between(IndexSpan bounds, bool causal) {
  if (bounds.empty() || bounds[0] != 0) {
    fail(ErrorKind::Value, "cu_seqlens ",
         bounds.empty() ? "is empty" : cat("begins with ", bounds[0]),
         "; pass 0, and then the running totals of the sequences' lengths");
  }
  std::vector<Block> blocks;
  for (std::int64_t i = 1; i < bounds.size(); ++i) {
    if (bounds[i] < bounds[i - 1]) {
      fail(ErrorKind::Value, "cu_seqlens[", i, "] is ", bounds[i], ", after ", bounds[i - 1],
           "; pass running totals of the sequences' lengths, which never decrease");
    }
    blocks.push_back({bounds[i] - bounds[i - 1], bounds[i] - bounds[i - 1], causal});
  }
  return blocks;
}

/// As the graph was before any transposition.
struct ImplicitGraph::Storage {
  struct OfSide {
    Lazy<Numbers> starts, firsts;
    /// Narrow and wide.
    std::array<Lazy<IndexArray>, 2> degrees;
  };

  [[nodiscard]] const OfSide& of(bool is_given) const { return is_given ? given : other; }

  GraphSizes sizes;
  std::vector<Block> blocks;
  /// As in `Rule`. The taps are the offsets that give an edge anywhere.
  Numbers grid, offsets, negated_offsets;
  std::int64_t axes = 0, taps = 0;
  OfSide given, other;
};

ImplicitGraph ImplicitGraph::from_stencil(const Stencil& stencil) {
  validate(stencil);
  auto storage = std::make_shared<Storage>();
  storage->axes = std::ssize(stencil.dims);
  storage->grid = stencil.dims;
  storage->grid.insert(storage->grid.end(), stencil.periodic.begin(), stencil.periodic.end());
  std::int64_t nodes = 1;
  for (const std::int64_t extent : stencil.dims) nodes *= extent;
  storage->sizes = {nodes, nodes, 0};
  for (const Numbers& offset : stencil.offsets) {
    Numbers moves = offset;
    std::int64_t edges = 1;
    for (std::size_t axis = 0; axis < moves.size(); ++axis) {
      const std::int64_t extent = stencil.dims[axis];
      if (stencil.periodic[axis]) moves[axis] = wrapped(offset[axis], extent);
      edges *= extent - (stencil.periodic[axis] ? 0 : std::min(std::abs(offset[axis]), extent));
    }
    if (edges == 0) continue;
    ++storage->taps;
    storage->sizes.num_edges += edges;
    storage->grid.insert(storage->grid.end(), moves.begin(), moves.end());
    for (const std::int64_t step : offset) {
      storage->offsets.push_back(step);
      storage->negated_offsets.push_back(-step);
    }
  }
  return {std::move(storage), Side::Dst, {}};
}

ImplicitGraph ImplicitGraph::from_blocks(std::vector<Block> blocks) {
  double sources = 0;
  double destinations = 0;
  double pairs = 0;
  for (const auto [num_src, num_dst, causal] : blocks) {
    invariant(num_src >= 0 && num_dst >= 0 && (!causal || num_src == num_dst), "a bad block");
    sources += static_cast<double>(num_src);
    destinations += static_cast<double>(num_dst);
    pairs += static_cast<double>(num_src) * static_cast<double>(num_dst);
  }
  require_nodes(std::max(sources, destinations), "the graph");
  if (pairs > kMostEdges)
    fail(ErrorKind::Value, "there are ", pairs, " pairs, too many to number; use fewer nodes");
  auto storage = std::make_shared<Storage>();
  for (const auto [num_src, num_dst, causal] : blocks) {
    storage->sizes.num_src += num_src;
    storage->sizes.num_dst += num_dst;
    storage->sizes.num_edges += causal ? num_dst * (num_dst + 1) / 2 : num_src * num_dst;
  }
  storage->blocks = std::move(blocks);
  return {std::move(storage), Side::Dst, {}};
}

std::int64_t ImplicitGraph::num(Side side) const {
  return side == given_ ? storage_->sizes.num_dst : storage_->sizes.num_src;
}
std::int64_t ImplicitGraph::num_edges() const { return storage_->sizes.num_edges; }
DType ImplicitGraph::index_type() const {
  return options_.wide_indices ? DType::I64 : narrowest_index_type(storage_->sizes);
}
std::int64_t ImplicitGraph::axes() const { return storage_->axes; }

Rule<std::int64_t> ImplicitGraph::rule(Side rows, bool with_starts) const {
  const bool is_stencil = axes() > 0;
  with_starts |= !is_stencil;
  return {.starts = with_starts ? starts(rows).data() : nullptr,
          .given_starts = with_starts ? starts(given_).data() : nullptr,
          .firsts = is_stencil ? nullptr : firsts(rows).data(),
          .given_firsts = is_stencil ? nullptr : firsts(given_).data(),
          .grid = storage_->grid.data(),
          .offsets = (given_ == Side::Dst ? storage_->offsets : storage_->negated_offsets).data(),
          .axes = axes(),
          .taps = storage_->taps,
          .is_given = rows == given_ ? 1 : 0};
}

template <typename Use>
void ImplicitGraph::for_each_degree(Side rows, const Use& use) const {
  if (axes() > 0) {
    return for_each_run(rule(rows, false), 0, num(rows), false,
                        [&](const Run& run) { use(run.first_row, run.end_row, run.length); });
  }
  std::int64_t row = 0;
  for (const auto [num_src, num_dst, causal] : storage_->blocks) {
    const std::int64_t count = rows == given_ ? num_dst : num_src;
    if (!causal) use(row, row + count, rows == given_ ? num_src : num_dst);
    for (std::int64_t i = 0; causal && i < count; ++i)
      use(row + i, row + i + 1, rows == given_ ? i + 1 : count - i);
    row += count;
  }
}

std::span<const std::int64_t> ImplicitGraph::starts(Side rows) const {
  return storage_->of(rows == given_).starts.get([&] {
    require_memory(num(rows), kRowBytes, cat("the starts of ", num(rows), " rows, and a result"),
                   "use fewer nodes");
    Numbers starts(num(rows) + 1);
    for_each_degree(rows, [&](std::int64_t first, std::int64_t end, std::int64_t degree) {
      for (std::int64_t row = first; row < end; ++row) starts[row + 1] = starts[row] + degree;
    });
    return starts;
  });
}

std::span<const std::int64_t> ImplicitGraph::firsts(Side rows) const {
  const bool is_given = rows == given_;
  return storage_->of(is_given).firsts.get([&] {
    Numbers firsts;
    firsts.reserve(num(rows));
    std::int64_t first = 0;
    for (const auto [num_src, num_dst, causal] : storage_->blocks) {
      for (std::int64_t i = 0; i < (is_given ? num_dst : num_src); ++i)
        firsts.push_back(causal && !is_given ? first + i : first);
      first += is_given ? num_src : num_dst;
    }
    return firsts;
  });
}

const IndexArray& ImplicitGraph::degrees(Side side) const {
  return storage_->of(side == given_).degrees.at(index_type() == DType::I64 ? 1 : 0).get([&] {
    IndexBuffer degrees(num(side), index_type());
    degrees.visit([&]<typename Index>(Index* out) {
      for_each_degree(side, [&](std::int64_t first, std::int64_t end, std::int64_t degree) {
        std::fill(out + first, out + end, static_cast<Index>(degree));
      });
    });
    return std::move(degrees).freeze();
  });
}

std::int64_t ImplicitGraph::end_of_window(Side rows, std::int64_t first, std::int64_t most) const {
  if (options_.window > 0) most = options_.window;
  const auto ends = starts(rows).subspan(first + 1, std::min(num(rows) - first, most));
  const auto beyond = std::ranges::upper_bound(ends, starts(rows)[first] + most);
  return first + std::max<std::int64_t>(beyond - ends.begin(), 1);
}

ImplicitGraph ImplicitGraph::transposed() const { return {storage_, opposite(given_), options_}; }

ImplicitGraph ImplicitGraph::with(const Options& options) const {
  return {storage_, given_, options};
}

std::string ImplicitGraph::describe() const {
  const auto show = [&](std::int64_t axis) {
    return cat(storage_->grid[axis], storage_->grid[axes() + axis] != 0 ? " (periodic)" : "");
  };
  const auto causal = std::ranges::count_if(storage_->blocks, &Block::causal);
  return cat("indices: ", index_type(), "\nno stored edges: ",
             axes() > 0 ? cat("a stencil of ", storage_->taps, " offsets on a grid of ",
                              join(std::views::iota(std::int64_t{0}, axes()), " x ", show))
                        : cat("blocks of all pairs: ", std::ssize(storage_->blocks) - causal,
                              "; triangular blocks: ", causal),
             given_ == Side::Dst ? "" : ", transposed");
}

}  // namespace tiga
