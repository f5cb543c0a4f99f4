#include "geometry/rows.h"
#include "geometry/search.h"
#include "support/error.h"

namespace tiga::geometry {
namespace {

constexpr std::int64_t kRowGrain = 1024;

/// Swapping the ends and negating the shift gives the same bits, so edges come in pairs.
template <typename Shift>
double squared_length(const double* source, const double* destination, const Shift* shift,
                      const double* cell, auto known_dims) {
  const std::int64_t dims = known_dims;
  double sum = 0;
#pragma GCC unroll 3
  for (std::int64_t axis = 0; axis < dims; ++axis) {
    double moved = 0;
    if (cell != nullptr) {
#pragma GCC unroll 3
      for (std::int64_t row = 0; row < dims; ++row) moved += shift[row] * cell[row * dims + axis];
    }
    const double step = (source[axis] - destination[axis]) + moved;
    sum += step * step;
  }
  return sum;
}

template <typename Shift>
class Filter {
 public:
  Filter(const Adjacency& given, const void* shifts, const Problem& problem, const Cells& cells)
      : given_(given),
        shifts_(static_cast<const Shift*>(shifts)),
        problem_(problem),
        cells_(cells.rows),
        width_(cells.rows.empty() ? 0 : problem.queries.dims),
        kept_(given.edges),
        degrees_(problem) {}

  Neighbours run(double limit, DType shift_type, const Workers& workers) {
    parallel_ranges(given_.rows, kRowGrain, workers, [&](std::int64_t first, std::int64_t end) {
      given_.neighbours.visit([&](const auto* sources) {
        with_dims(problem_.queries.dims, [&](auto dims) {
          for (std::int64_t row = first; row < end; ++row) choose(row, sources, limit, dims);
        });
      });
    });
    Rows rows(problem_, degrees_);
    IndexBuffer shifts = words_for(rows.edges * width_ * size_of(shift_type));
    parallel_ranges(given_.rows, kRowGrain, workers, [&](std::int64_t first, std::int64_t end) {
      rows.neighbours.visit([&](auto* neighbours) {
        with_dims(width_, [&](auto width) {
          for (std::int64_t row = first; row < end; ++row) {
            const std::int64_t start = rows.offsets[row];
            copy(row, neighbours + start, shifts.as<Shift>() + start * width, width);
          }
        });
      });
    });
    return {std::move(rows).finish(), std::move(shifts), shift_type};
  }

 private:
  void choose(std::int64_t row, const auto* sources, double limit, auto dims) {
    const bool is_shared = std::ssize(cells_) <= dims * dims;
    const double* cell =
        width_ == 0 ? nullptr : &cells_[is_shared ? 0 : problem_.queries.member(row) * dims * dims];
    const double* destination = problem_.queries.coordinates + row * dims;
    const std::int64_t first = given_.offsets[row];
    const std::int64_t count = given_.degree(row);
    std::int64_t degree = 0;
    for (std::int64_t place = 0; place < count; ++place) {
      const double* source = problem_.candidates.coordinates + sources[first + place] * dims;
      const Shift* shift = shifts_ + (first + place) * width_;
      kept_[first + degree] = place;
      degree += squared_length(source, destination, shift, cell, dims) <= limit ? 1 : 0;
    }
    degrees_[row] = degree;
  }

  template <typename Index>
  void copy(std::int64_t row, Index* neighbours, Shift* shifts, auto known_width) const {
    const std::int64_t width = known_width;
    const std::int64_t first = given_.offsets[row];
    for (const std::uint32_t place : std::span(&kept_[first], degrees_[row])) {
      *neighbours++ = static_cast<Index>(given_.neighbours[first + place]);
#pragma GCC unroll 3
      for (std::int64_t axis = 0; axis < width; ++axis)
        *shifts++ = shifts_[(first + place) * width + axis];
    }
  }

  const Adjacency& given_;
  const Shift* shifts_;
  const Problem& problem_;
  std::span<const double> cells_;
  std::int64_t width_;
  /// From the start of each given row, the places in it that stay.
  Array<std::uint32_t> kept_;
  Degrees degrees_;
};

}  // namespace

Neighbours within(const Graph& graph, const void* shifts, DType shift_type, const Problem& problem,
                  const Cells& cells, double cutoff, const Workers& workers) {
  const Adjacency& given = graph.by(Side::Dst, workers);
  invariant(given.edge_ids.empty() && given.rows == problem.queries.count &&
                graph.num(Side::Src) == problem.candidates.count,
            "the edges are those of a search among as many points");
  const double limit = squared_limit(cutoff);
  return shift_type == DType::I8
             ? Filter<std::int8_t>(given, shifts, problem, cells).run(limit, shift_type, workers)
             : Filter<std::int32_t>(given, shifts, problem, cells).run(limit, shift_type, workers);
}

}  // namespace tiga::geometry
