// Periodic cells, in the form that a search reads. It wraps the points into their cell, surrounds
// that with the images that the cutoff reaches, and then searches as if nothing were periodic.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "geometry/problem.h"

namespace tiga::geometry {

/// Of a periodic search. The images of a cell grow exponentially with it.
inline constexpr std::int64_t kMaxPeriodicDims = 8;

/// In the host's memory. With no rows, nothing is periodic.
struct Cells {
  /// One matrix of lattice rows, or one for each member.
  std::vector<double> rows;
  /// For each row of a cell.
  std::vector<bool> is_periodic;
  /// The rest is for a search alone. The largest magnitude of a coordinate on each axis.
  std::vector<double> extent;
  /// For each cell, its candidates, and its pairs of a query and a candidate of one member.
  std::vector<std::pair<double, double>> loads;
};

class Lattice {
 public:
  /// Fails if the periodic rows of a cell are not independent, or the images cannot fit.
  Lattice(const Cells& cells, const Problem& problem, double cutoff, const Room& room);

  [[nodiscard]] bool empty() const { return table_.empty(); }
  [[nodiscard]] std::int64_t cells() const { return std::ssize(table_) / stride(); }
  /// For each cell its rows, its reciprocal rows, and how many cells the cutoff reaches along each
  /// row. A row that is not periodic has zeros in all three.
  [[nodiscard]] std::span<const double> table() const { return table_; }
  [[nodiscard]] const double* of(std::int64_t member) const {
    return table_.data() + (std::ssize(table_) == stride() ? 0 : member * stride());
  }
  /// On the squared distance of wrapped points, which rounding changes: above the first there is no
  /// edge, and up to the second there is one. Between them the unwrapped points decide.
  [[nodiscard]] std::pair<double, double> limits(double cutoff) const {
    return {squared_limit(cutoff + slack_), cutoff < slack_ ? -1 : squared_limit(cutoff - slack_)};
  }
  /// I8 if that holds every shift and its negative, or else I32.
  [[nodiscard]] DType shift_type() const { return shift_type_; }
  [[nodiscard]] std::int64_t shift_bytes() const {
    return empty() ? 0 : dims_ * size_of(shift_type_);
  }

 private:
  [[nodiscard]] std::int64_t stride() const { return (2 * dims_ + 1) * dims_; }
  void set_margins(double* cell, std::span<const double> extent, double cutoff);

  std::int64_t dims_;
  std::vector<double> table_;
  double slack_ = 0;
  DType shift_type_ = DType::I8;
};

}  // namespace tiga::geometry
