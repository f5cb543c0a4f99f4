#include "geometry/lattice.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "support/error.h"

namespace tiga::geometry {
namespace {

/// A row this close to the span of the others, for its length, is in it but for float32 rounding.
constexpr double kFlat = 1e-6;
/// Far above the relative error of a reciprocal row, which kFlat bounds.
constexpr double kMarginSlack = 1e-8;
constexpr double kMaxShift = 1 << 30;

using Vector = std::array<double, kMaxPeriodicDims>;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Vector row_of(const double* rows, std::int64_t row, std::int64_t dims) {
  Vector vector{};
  std::copy_n(rows + row * dims, dims, vector.begin());
  return vector;
}

/// What is left of `vector` beside orthogonal ones. A second pass removes the first's rounding.
Vector beside(Vector vector, std::span<const Vector> others) {
  for (int pass = 0; pass < 2; ++pass) {
    for (const Vector& other : others) {
      if (dot(other, other) == 0) continue;
      const double share = dot(vector, other) / dot(other, other);
      for (std::size_t axis = 0; axis < vector.size(); ++axis) vector[axis] -= share * other[axis];
    }
  }
  return vector;
}

/// The part of a row that is perpendicular to all the others.
Vector height_of(const double* rows, std::int64_t row, std::int64_t dims) {
  std::vector<Vector> others;
  for (std::int64_t other = 0; other < dims; ++other) {
    if (other != row) others.push_back(beside(row_of(rows, other, dims), others));
  }
  return beside(row_of(rows, row, dims), others);
}

/// Fills in a cell's rows and reciprocal rows.
void invert(const Cells& cells, std::int64_t index, std::int64_t dims, double* cell) {
  const double* given = cells.rows.data() + index * dims * dims;
  for (std::int64_t row = 0; row < dims; ++row) {
    if (cells.is_periodic[row]) std::copy_n(given + row * dims, dims, cell + row * dims);
  }
  for (std::int64_t row = 0; row < dims; ++row) {
    if (!cells.is_periodic[row]) continue;
    const Vector whole = row_of(cell, row, dims);
    const Vector height = height_of(cell, row, dims);
    if (!(dot(height, height) > kFlat * kFlat * dot(whole, whole))) {
      fail(ErrorKind::Value, "periodic",
           std::ssize(cells.rows) > dims * dims ? cat('[', index, ']') : "",
           " is a singular cell: its row ", row, ", (", join(std::span(whole.data(), dims), ", "),
           "), is zero or a combination of the others; ",
           "pass independent rows, or pbc=False for that axis");
    }
    for (std::int64_t axis = 0; axis < dims; ++axis)
      cell[(dims + row) * dims + axis] = height[axis] / dot(height, height);
  }
}

/// About the fewest images of one point that another has within the cutoff, if that is wider than
/// the cell; or else 0. The points are at most `spread` apart.
double images_in_ball(const double* cell, std::int64_t dims, double cutoff, double spread) {
  std::vector<Vector> heights;
  double volume = 1;
  for (std::int64_t row = 0; row < dims; ++row) {
    const Vector whole = row_of(cell, row, dims);
    if (dot(whole, whole) == 0) continue;
    if (dot(whole, whole) > cutoff * cutoff) return 0;
    heights.push_back(beside(whole, heights));
    volume *= std::sqrt(dot(heights.back(), heights.back()));
  }
  // Off the periodic rows, the ball's section is smaller.
  const double square = cutoff * cutoff - (std::ssize(heights) < dims ? spread * spread : 0);
  const double half = static_cast<double>(heights.size()) / 2;
  return square > 0 ? std::pow(std::numbers::pi * square, half) / std::tgamma(half + 1) / volume
                    : 0;
}

double images_around(const double* cell, std::int64_t dims, double cutoff) {
  double images = 1;
  for (std::int64_t row = 0; row < dims; ++row) {
    const Vector reciprocal = row_of(cell, dims + row, dims);
    const double height = std::sqrt(dot(reciprocal, reciprocal));
    images *= height > 0 ? 1 + 2 * cutoff * height : 1;
  }
  return images;
}

}  // namespace

Lattice::Lattice(const Cells& cells, const Problem& problem, double cutoff, const Room& room)
    : dims_(problem.queries.dims) {
  if (cells.rows.empty()) return;
  if (dims_ > kMaxPeriodicDims) {
    fail(ErrorKind::Value, "positions have ", dims_, " coordinates, but a periodic search takes ",
         kMaxPeriodicDims, " at most; leave periodic out");
  }
  const std::int64_t count = std::ssize(cells.rows) / (dims_ * dims_);
  invariant((count == 1 || count >= problem.members) && std::ssize(cells.is_periodic) == dims_ &&
                std::ssize(cells.extent) == dims_,
            "there is one cell or one for each member, of the points' dimension");
  table_.resize(count * stride());
  for (std::int64_t index = 0; index < count; ++index)
    invert(cells, index, dims_, table_.data() + index * stride());

  // Making the images of a mistaken cutoff could take minutes.
  const Vector extent = row_of(cells.extent.data(), 0, dims_);
  double edges = 0;
  double images = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    const auto [candidates, pairs] = cells.loads.at(index);
    const double each =
        images_in_ball(of(index), dims_, cutoff, 2 * std::sqrt(dot(extent, extent)));
    edges += pairs > 0 ? pairs * each : 0;
    images += std::max(candidates, 1.0) * images_around(of(index), dims_, cutoff);
  }
  room.require_edges(edges, 12 + dims_);
  room.require_images(images, dims_);
  for (std::int64_t index = 0; index < count; ++index)
    set_margins(table_.data() + index * stride(), cells.extent, cutoff);
}

void Lattice::set_margins(double* cell, std::span<const double> extent, double cutoff) {
  double magnitude = std::accumulate(extent.begin(), extent.end(), 0.0);
  for (std::int64_t row = 0; row < dims_; ++row) {
    const Vector whole = row_of(cell, row, dims_);
    const Vector reciprocal = row_of(cell, dims_ + row, dims_);
    if (dot(whole, whole) == 0) continue;
    double farthest = 0;  // in cells, from the origin
    for (std::int64_t axis = 0; axis < dims_; ++axis)
      farthest += extent[axis] * std::abs(reciprocal[axis]);
    const double reach = cutoff * std::sqrt(dot(reciprocal, reciprocal));
    const double margin = reach + kMarginSlack * (1 + reach + farthest);
    const double shift = 2 * farthest + margin + 3;
    if (!(shift <= kMaxShift)) {
      fail(ErrorKind::Value, "positions lie up to ", farthest,
           " cells from the origin, but shifts ", "are limited to ", kMaxShift,
           "; wrap them, or check the units of periodic");
    }
    if (shift > std::numeric_limits<std::int8_t>::max()) shift_type_ = DType::I32;
    cell[2 * dims_ * dims_ + row] = margin;
    magnitude += shift * std::sqrt(dot(whole, whole));
  }
  slack_ = std::max(slack_, 64 * std::numeric_limits<double>::epsilon() * magnitude);
}

}  // namespace tiga::geometry
