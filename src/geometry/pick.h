// The inner loop of every search: which of a run of points are near, eight at a time and with no
// branch on the answer.
#pragma once

#include "geometry/order.h"

namespace tiga::geometry {

/// Places that each array of a `Pick` needs beyond the length of the run.
inline constexpr std::int64_t kPickPadding = 16;

struct Pick {
  Columns columns;
  std::int64_t first = 0;
  std::int64_t end = 0;
  /// On the squared distance.
  double limit = 0;
  /// Gets the places of the points within the limit, in order.
  std::uint32_t* picked = nullptr;
  /// For `near_point`: gets the squared distance at each place from `first` on.
  double* squares = nullptr;
  /// For `label_near_point`: what to write for each place, and a label to leave out.
  const std::uint32_t* labels = nullptr;
  std::uint32_t unwanted = 0;
  /// Likewise: gets the largest square within the limit, or 0. The padding counts.
  double* farthest = nullptr;
  /// From one number of `from` to the next.
  std::int64_t from_stride = 1;
};

/// Each returns how many it picked.
struct Picker {
  using Function = std::int64_t (*)(const Pick& pick, const double* from);

  Function near_box;
  Function near_point;
  Function label_near_point;
};

/// Those that this processor runs, the fastest first. All give the same bits.
const std::vector<Picker>& pickers();

}  // namespace tiga::geometry
