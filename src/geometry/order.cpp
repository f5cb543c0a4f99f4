#include "geometry/order.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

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

/// Slots that are still to be ordered, and the level of their first cut.
struct Run {
  std::int64_t first = 0;
  std::int64_t end = 0;
  int level = 1;

  [[nodiscard]] std::int64_t size() const { return end - first; }
};

/// One thread's passes. `places` and `spare` have an element for each slot, and are shared.
class Sorter {
 public:
  Sorter(Order& order, std::uint32_t* places, double* spare)
      : order_(order), places_(places), spare_(spare) {}

  /// Cuts `run` into leaves, but for the long runs that it adds to `later`.
  void sort(const Run& run, std::vector<Run>& later) {
    pending_.assign(1, run);
    while (!pending_.empty()) {
      const Run next = pending_.back();
      pending_.pop_back();
      if (run.size() > kTaskPoints && next.size() < run.size()) {
        later.push_back(next);
      } else if (next.level < kMaxLevel && choose_axes(next)) {
        find_cells(next);
        move_to_cells(next);
        cut_cells(0, std::ssize(starts_) - 1, next.level);
      } else {
        halve(next);
      }
    }
  }

 private:
  /// Gives each bit of a cell's number, from the top, to the axis on which cells are then widest.
  bool choose_axes(const Run& run) {
    const std::int64_t dims = order_.columns.dims;
    box_.resize(2 * dims);
    widths_.resize(dims);
    find_box(order_.columns, run.first, run.end, box_.data());
    for (std::int64_t axis = 0; axis < dims; ++axis) widths_[axis] = box_[dims + axis] - box_[axis];
    if (std::ranges::max(widths_) < kLeastWidth) return false;
    const int bits = std::min<int>(std::bit_width<std::uint64_t>(run.size() / 16), kMaxPassBits);
    masks_.assign(dims, 0);
    for (int bit = bits - 1; bit >= 0; --bit) {
      const auto widest = std::ranges::max_element(widths_);
      masks_[widest - widths_.begin()] |= 1U << bit;
      *widest /= 2;
    }
    starts_.assign((std::size_t{1} << bits) + 1, 0);
    return true;
  }

  void find_cells(const Run& run) {
    std::fill(places_ + run.first, places_ + run.end, 0);
    for (std::int64_t axis = 0; axis < order_.columns.dims; ++axis) {
      const std::uint32_t mask = masks_[axis];
      if (mask == 0) continue;
      // Each step along the axis, with its bits spread over those of the mask. The box's far side
      // belongs to the last.
      int steps = 0;
      for (std::uint32_t bits = 0; bits != mask; bits = (bits - mask) & mask)
        spread_[steps++] = bits;
      spread_[steps] = spread_[steps + 1] = mask;
      const double* column = order_.columns[axis];
      const double low = box_[axis];
      const double scale = 1 / widths_[axis];
      for (std::int64_t slot = run.first; slot < run.end; ++slot)
        places_[slot] |= spread_[static_cast<int>((column[slot] - low) * scale)];
    }
  }

  void move_to_cells(const Run& run) {
    for (std::int64_t slot = run.first; slot < run.end; ++slot) ++starts_[places_[slot] + 1];
    // Each cell's start is kept one place late, and moves to the next cell's as it is filled.
    std::exclusive_scan(starts_.begin(), starts_.end(), starts_.begin(),
                        static_cast<std::uint32_t>(run.first));
    for (std::int64_t slot = run.first; slot < run.end; ++slot)
      places_[slot] = starts_[places_[slot] + 1]++;
    const auto move = [&]<typename T>(T* values) {
      for (std::int64_t slot = run.first; slot < run.end; ++slot)
        spare_[places_[slot]] = values[slot];
      for (std::int64_t slot = run.first; slot < run.end; ++slot)
        values[slot] = static_cast<T>(spare_[slot]);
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
  std::vector<Run> pending_;
  std::vector<double> box_, widths_;
  std::vector<std::uint32_t> masks_, starts_;
  std::array<std::uint16_t, (1 << kMaxPassBits) + 2> spread_{};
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
  while (!runs.empty()) {
    const std::int64_t grain = std::clamp<std::int64_t>(std::ssize(runs) / 64, 1, kRunsPerTask);
    std::vector<std::vector<Run>> later(ceil_div(std::ssize(runs), grain));
    parallel_ranges(std::ssize(runs), grain, workers, [&](std::int64_t first, std::int64_t end) {
      Sorter sorter(order, places.data(), spare.data());
      for (std::int64_t run = first; run < end; ++run) sorter.sort(runs[run], later[first / grain]);
    });
    runs.clear();
    for (const std::vector<Run>& some : later) runs.insert(runs.end(), some.begin(), some.end());
  }
  return order;
}

}  // namespace tiga::geometry
