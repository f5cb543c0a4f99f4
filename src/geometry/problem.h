// What a neighbour search is asked, on any device. Distances are float64, summed axis by axis with
// no FMA, so that every device and every path through a search finds the same edges.
#pragma once

#include <cstdint>

#include "support/dtype.h"

namespace tiga::geometry {

/// Of one set, periodic images included. A search numbers them in 32 bits.
inline constexpr std::int64_t kMaxPoints = (std::int64_t{1} << 31) - 1;

/// In the memory of the device that searches.
struct Points {
  /// A row for each point. They are finite, and no squared distance overflows.
  const double* coordinates = nullptr;
  /// Each below `Problem::members`. Null stands for zeros.
  const std::int64_t* members = nullptr;
  std::int64_t count = 0;
  std::int64_t dims = 0;

  [[nodiscard]] std::int64_t member(std::int64_t point) const {
    return members != nullptr ? members[point] : 0;
  }
  bool operator==(const Points&) const = default;
};

/// Edges go from candidates to queries of the same member.
struct Problem {
  Points queries;
  Points candidates;
  std::int64_t members = 1;
  /// Leaves out the edge between equal ids, unless it has a shift.
  bool exclude_self = false;
};

/// The largest finite square whose root is at most `distance`. Squaring alone may round down.
double squared_limit(double distance);

/// What a search may fill, and how it refuses more.
struct Room {
  std::int64_t bytes = 0;
  /// What the user would lower: "cutoff" or "k".
  const char* argument = "cutoff";
  double value = 0;

  [[nodiscard]] bool holds(double count, std::int64_t item_bytes) const {
    return count * static_cast<double>(item_bytes) <= static_cast<double>(bytes);
  }
  /// These fail with ErrorKind::Memory.
  void require_edges(double edges, std::int64_t edge_bytes) const;
  void require_images(double images, std::int64_t dims) const;
};

/// Queries whose neighbours are counted to estimate the edges, where all pairs would not fit.
inline constexpr std::int64_t kSampledQueries = 256;

/// Fails with ErrorKind::Memory for more than kMaxPoints, or more members than memory holds.
void require_size(const Problem& problem);

}  // namespace tiga::geometry
