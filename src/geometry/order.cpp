#include "geometry/order.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <utility>

namespace tiga::geometry {
namespace {

/// The cache lines that a pass writes to by turns then stay in the second-level cache.
constexpr int kMaxPassBits = 12;
/// Below this, points that do not spread evenly on any scale are halved as they lie.
constexpr int kMaxLevel = 1024;
/// A narrower box is a point: its scale would overflow.
constexpr double kLeastWidth = 1e-290;
/// A longer run waits for the next round, so that threads share its cells.
constexpr std::int64_t kTaskPoints = 8192;
constexpr std::int64_t kRunsPerTask = 16;
/// All threads share the pass over a run of so many points, which repays its dozen loops.
constexpr std::int64_t kSharedPoints = 4 * kTaskPoints;

/// Slots that are still to be ordered, and the level of their first cut.
struct Run {
  std::int64_t first = 0;
  std::int64_t end = 0;
  int level = 1;

  [[nodiscard]] std::int64_t size() const { return end - first; }
};

/// The passes of one thread, or of all the `team`. `places` and `spare` have an element for each
/// slot, and are shared. A pass is stable, so its result does not depend on the threads.
class Sorter {
 public:
  Sorter(Order& order, std::uint32_t* places, double* spare, const Workers* team = nullptr)
      : order_(order), places_(places), spare_(spare), team_(team) {}

  /// Cuts `run` into leaves, but for the long runs that it adds to `later`.
  void sort(const Run& run, std::vector<Run>& later) {
    pending_.assign(1, run);
    while (!pending_.empty()) {
      const Run next = pending_.back();
      pending_.pop_back();
      if (run.size() > kTaskPoints && next.size() < run.size()) {
        later.push_back(next);
      } else if (next.level < kMaxLevel && choose_axes(next)) {
        find_places(next);
        move_to_places(next);
        cut_cells(0, std::ssize(starts_) - 1, next.level);
      } else {
        halve(next);
      }
    }
  }

 private:
  [[nodiscard]] std::int64_t pieces(const Run& run) const {
    return team_ == nullptr ? 1
                            : std::clamp<std::int64_t>(team_->threads, 1, run.size() / kTaskPoints);
  }

  /// Calls `body(first, end, piece)` for each piece of the run.
  void in_pieces(const Run& run, const auto& body) const {
    if (team_ == nullptr) return body(run.first, run.end, 0);
    const std::int64_t count = pieces(run);
    const auto border = [&](std::int64_t piece) { return run.first + run.size() * piece / count; };
    parallel_for(count, *team_, [&](std::int64_t piece, int /*worker*/) {
      body(border(piece), border(piece + 1), piece);
    });
  }

  void measure(const Run& run) {
    const std::int64_t dims = order_.columns.dims;
    box_.resize(2 * dims * pieces(run));
    widths_.resize(dims);
    in_pieces(run, [&](std::int64_t first, std::int64_t end, std::int64_t piece) {
      find_box(order_.columns, first, end, &box_[2 * dims * piece]);
    });
    for (std::int64_t axis = 0; axis < dims; ++axis) {
      for (std::int64_t other = axis; other < std::ssize(box_); other += 2 * dims) {
        box_[axis] = std::min(box_[axis], box_[other]);
        box_[dims + axis] = std::max(box_[dims + axis], box_[dims + other]);
      }
      widths_[axis] = box_[dims + axis] - box_[axis];
    }
  }

  /// Gives each bit of a cell's number, from the top, to the axis on which cells are then widest.
  bool choose_axes(const Run& run) {
    measure(run);
    if (std::ranges::max(widths_) < kLeastWidth) return false;
    const int bits = std::min<int>(std::bit_width<std::uint64_t>(run.size() / 16), kMaxPassBits);
    masks_.assign(order_.columns.dims, 0);
    for (int bit = bits - 1; bit >= 0; --bit) {
      const auto widest = std::ranges::max_element(widths_);
      masks_[widest - widths_.begin()] |= 1U << bit;
      *widest /= 2;
    }
    starts_.assign((std::size_t{1} << bits) + 1, 0);
    return true;
  }

  void find_cells(std::int64_t first, std::int64_t end) const {
    std::fill(places_ + first, places_ + end, 0);
    std::array<std::uint16_t, (1 << kMaxPassBits) + 2>
        spread;  // NOLINT(*-member-init): it is large
    for (std::int64_t axis = 0; axis < order_.columns.dims; ++axis) {
      const std::uint32_t mask = masks_[axis];
      if (mask == 0) continue;
      // Each step along the axis, with its bits spread over those of the mask. The box's far side
      // belongs to the last.
      int steps = 0;
      for (std::uint32_t bits = 0; bits != mask; bits = (bits - mask) & mask)
        spread[steps++] = bits;
      spread[steps] = spread[steps + 1] = mask;
      const double* column = order_.columns[axis];
      const double low = box_[axis];
      const double scale = 1 / widths_[axis];
      for (std::int64_t slot = first; slot < end; ++slot)
        places_[slot] |= spread[static_cast<int>((column[slot] - low) * scale)];
    }
  }

  void find_places(const Run& run) {
    const std::int64_t cells = std::ssize(starts_) - 1;
    next_.assign(cells * pieces(run), 0);
    in_pieces(run, [&](std::int64_t first, std::int64_t end, std::int64_t piece) {
      find_cells(first, end);
      std::uint32_t* counts = &next_[piece * cells];
      for (std::int64_t slot = first; slot < end; ++slot) ++counts[places_[slot]];
    });
    auto start = static_cast<std::uint32_t>(run.first);
    for (std::int64_t cell = 0; cell < cells; ++cell) {
      starts_[cell] = start;
      for (std::int64_t own = cell; own < std::ssize(next_); own += cells)
        start += std::exchange(next_[own], start);
    }
    starts_[cells] = start;
    in_pieces(run, [&](std::int64_t first, std::int64_t end, std::int64_t piece) {
      std::uint32_t* next = &next_[piece * cells];
      for (std::int64_t slot = first; slot < end; ++slot) places_[slot] = next[places_[slot]]++;
    });
  }

  void move_to_places(const Run& run) const {
    const auto move = [&]<typename T>(T* values) {
      in_pieces(run, [&](std::int64_t first, std::int64_t end, std::int64_t /*piece*/) {
        for (std::int64_t slot = first; slot < end; ++slot) spare_[places_[slot]] = values[slot];
      });
      in_pieces(run, [&](std::int64_t first, std::int64_t end, std::int64_t /*piece*/) {
        for (std::int64_t slot = first; slot < end; ++slot)
          values[slot] = static_cast<T>(spare_[slot]);
      });
    };
    for (std::int64_t axis = 0; axis < order_.columns.dims; ++axis) move(order_.columns[axis]);
    move(order_.ids.data());
  }

  void cut_cells(std::int64_t first, std::int64_t end, int level) {
    const Run run{starts_[first], starts_[end], level};
    if (run.size() <= kLeafPoints) return;
    if (end - first == 1) return pending_.push_back(run);
    const std::int64_t middle = std::midpoint(first, end);
    const std::int64_t cut = starts_[middle];
    if (run.first < cut && cut < run.end) order_.cuts[cut] = level++;
    cut_cells(first, middle, level);
    cut_cells(middle, end, level);
  }

  void halve(const Run& run) {
    if (run.size() <= kLeafPoints) return;
    const std::int64_t middle = std::midpoint(run.first, run.end);
    order_.cuts[middle] = run.level;
    halve({run.first, middle, run.level + 1});
    halve({middle, run.end, run.level + 1});
  }

  Order& order_;
  std::uint32_t* places_;  // each slot's cell, and then its new slot
  double* spare_;
  const Workers* team_;
  std::vector<Run> pending_;
  std::vector<double> box_, widths_;
  std::vector<std::uint32_t> masks_, starts_;
  std::vector<std::uint32_t> next_;  // for each piece and cell, its count and then its next slot
};

Order group_by_member(const Points& points, std::int64_t members, const Workers& workers) {
  const std::int64_t stride = points.count + 8;
  Order order{.memory = Array<double>(stride * points.dims),
              .ids = Array<std::uint32_t>(points.count),
              .starts = std::vector<std::int64_t>(members + 1),
              .cuts = std::vector<std::uint16_t>(points.count)};
  order.columns = {order.memory.data(), stride, points.dims};
  if (points.members == nullptr) {
    std::iota(order.ids.data(), order.ids.data() + points.count, 0U);
    std::fill(order.starts.begin() + 1, order.starts.end(), points.count);
  } else {
    for (std::int64_t id = 0; id < points.count; ++id) ++order.starts[points.members[id] + 1];
    std::exclusive_scan(order.starts.begin(), order.starts.end(), order.starts.begin(),
                        std::int64_t{0});
    for (std::int64_t id = 0; id < points.count; ++id)
      order.ids[order.starts[points.members[id] + 1]++] = id;
  }
  parallel_ranges(points.count, kTaskPoints, workers, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t axis = 0; axis < points.dims; ++axis) {
      double* column = order.columns[axis];
      for (std::int64_t slot = first; slot < end; ++slot)
        column[slot] = points.coordinates[order.ids[slot] * points.dims + axis];
    }
  });
  for (std::int64_t axis = 0; axis < points.dims; ++axis)
    std::fill_n(order.columns[axis] + points.count, stride - points.count, 0.0);
  return order;
}

}  // namespace

void find_box(const Columns& columns, std::int64_t first, std::int64_t end, double* box) {
  for (std::int64_t axis = 0; axis < columns.dims; ++axis) {
    const double* column = columns[axis];
    // From both ends at once, which halves the chains of dependent comparisons.
    std::array low{column[first], column[first]};
    std::array high = low;
    for (std::int64_t left = first, right = end - 1; left <= right; ++left, --right) {
      low = {std::min(low[0], column[left]), std::min(low[1], column[right])};
      high = {std::max(high[0], column[left]), std::max(high[1], column[right])};
    }
    box[axis] = std::min(low[0], low[1]);
    box[columns.dims + axis] = std::max(high[0], high[1]);
  }
}

Order order_points(const Points& points, std::int64_t members, const Workers& workers) {
  Order order = group_by_member(points, members, workers);
  const Array<std::uint32_t> places(points.count);
  const Array<double> spare(points.count);
  std::vector<Run> runs;
  for (std::int64_t member = 0; member < members; ++member) {
    const Run run{order.starts[member], order.starts[member + 1]};
    if (run.size() > kLeafPoints) runs.push_back(run);
  }
  Sorter together(order, places.data(), spare.data(), &workers);
  while (!runs.empty()) {
    std::vector<Run> after_shared;
    for (const Run& run : runs) {
      if (run.size() >= kSharedPoints) together.sort(run, after_shared);
    }
    std::erase_if(runs, [](const Run& run) { return run.size() >= kSharedPoints; });
    const std::int64_t grain = std::clamp<std::int64_t>(std::ssize(runs) / 64, 1, kRunsPerTask);
    std::vector<std::vector<Run>> later(ceil_div(std::ssize(runs), grain));
    parallel_ranges(std::ssize(runs), grain, workers, [&](std::int64_t first, std::int64_t end) {
      Sorter sorter(order, places.data(), spare.data());
      for (std::int64_t run = first; run < end; ++run) sorter.sort(runs[run], later[first / grain]);
    });
    runs = std::move(after_shared);
    for (const std::vector<Run>& some : later) runs.insert(runs.end(), some.begin(), some.end());
  }
  return order;
}

}  // namespace tiga::geometry
