// The candidates near one leaf of queries, copied side by side. The tree is then walked once for
// the leaf, and each query scans a few hundred points in the first-level cache.
#pragma once

#include <span>

#include "geometry/pick.h"
#include "geometry/tree.h"

namespace tiga::geometry {

/// For one thread.
class Nearby {
 public:
  explicit Nearby(const Tree& candidates) : tree_(candidates) {}

  /// Finds the member's candidates whose squared distance to `box` is at most `limit`, and returns
  /// how many. It stops at some number above `most`.
  std::int64_t find(std::int64_t member, const double* box, double limit,
                    std::int64_t most = kMaxPoints);
  /// Copies those that were found, for `pick`.
  void gather();
  /// The places of those that are within the limit of a query. Valid until the next call.
  std::span<const std::uint32_t> pick(const Tree& queries, std::int64_t slot);
  /// Writes their slots instead, but for `unwanted`, and returns how many. See `Pick`.
  std::int64_t list(const Tree& queries, std::int64_t slot, std::uint32_t unwanted,
                    std::uint32_t* to, double* farthest);

  /// The slot at each place, and its squared distance to the last query.
  [[nodiscard]] const std::uint32_t* slots() const { return slots_.data(); }
  [[nodiscard]] const double* squares() const { return squares_.data(); }

 private:
  const Tree& tree_;
  Picker picker_ = pickers().front();
  Pick pick_;
  std::vector<std::uint32_t> slots_, picked_;
  std::vector<double> columns_, squares_;
};

}  // namespace tiga::geometry
