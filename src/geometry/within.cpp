#include <algorithm>
#include <array>
#include <cstring>

#include "geometry/rows.h"
#include "geometry/search.h"
#include "support/error.h"

namespace tiga::geometry {
namespace {

constexpr std::int64_t kRowGrain = 1024;

/// `shift @ cell`. Negating the shift negates it exactly, so edges come in pairs.
template <typename Shift>
[[gnu::always_inline]] inline void find_move(const Shift* shift, const double* cell,
                                             std::int64_t dims, double* move) {
#pragma GCC unroll 3
  for (std::int64_t axis = 0; axis < dims; ++axis) {
    double sum = 0;
#pragma GCC unroll 3
    for (std::int64_t row = 0; row < dims; ++row) sum += shift[row] * cell[row * dims + axis];
    move[axis] = sum;
  }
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
          for (std::int64_t row = first; row < end; ++row) {
            degrees_[row] = width_ == 0 ? choose<false>(row, sources, limit, dims)
                                        : choose<true>(row, sources, limit, dims);
          }
        });
      });
    });
    Rows rows(problem_, degrees_);
    IndexBuffer shifts = words_for(rows.edges * width_ * size_of(shift_type));
    parallel_ranges(given_.rows, kRowGrain, workers, [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t row = first; row < end; ++row) copy(row, rows, shifts.as<Shift>());
    });
    return {std::move(rows).finish(), std::move(shifts), shift_type};
  }

 private:
  /// Returns the row's degree.
  template <bool kIsPeriodic>
  std::int64_t choose(std::int64_t row, const auto* sources, double limit, auto known_dims) const {
    const std::int64_t dims = known_dims;
    const bool is_shared = std::ssize(cells_) <= dims * dims;
    const double* cell =
        cells_.data() + (is_shared ? 0 : problem_.queries.member(row) * dims * dims);
    const double* destination = problem_.queries.coordinates + row * dims;
    const std::int64_t first = given_.offsets[row];
    const std::int64_t count = given_.degree(row);
    // Edges that follow each other mostly come from one image.
    std::array<Shift, kMaxPeriodicDims> image{};
    std::array<double, kMaxPeriodicDims> move{};
    std::uint32_t* kept = &kept_[first];
    std::int64_t degree = 0;
    for (std::int64_t place = 0; place < count; ++place) {
      if constexpr (kIsPeriodic) {
        const Shift* shift = shifts_ + (first + place) * dims;
        int differences = 0;
#pragma GCC unroll 3
        for (std::int64_t axis = 0; axis < dims; ++axis) differences |= shift[axis] ^ image[axis];
        if (differences != 0) {
#pragma GCC unroll 3
          for (std::int64_t axis = 0; axis < dims; ++axis) image[axis] = shift[axis];
          find_move(shift, cell, dims, move.data());
        }
      }
      const double* source = problem_.candidates.coordinates + sources[first + place] * dims;
      double square = 0;
#pragma GCC unroll 3
      for (std::int64_t axis = 0; axis < dims; ++axis) {
        double step = source[axis] - destination[axis];
        if constexpr (kIsPeriodic) step += move[axis];
        square = axis == 0 ? step * step : square + step * step;
      }
      kept[degree] = place;
      degree += square <= limit ? 1 : 0;
    }
    return degree;
  }

  void copy(std::int64_t row, Rows& rows, Shift* shifts) const {
    const std::int64_t first = given_.offsets[row];
    const std::int64_t start = rows.offsets[row];
    const std::span<const std::uint32_t> kept(&kept_[first], degrees_[row]);
    given_.neighbours.visit([&](const auto* sources) {
      rows.neighbours.visit([&](auto* neighbours) {
        std::ranges::transform(kept, neighbours + start,
                               [from = sources + first](std::uint32_t at) { return from[at]; });
      });
    });
    if (width_ == 0) return;
    // Copies of the pointers, since a store of bytes might otherwise change them.
    with_dims(width_,
              [kept, from = shifts_ + first * width_, to = shifts + start * width_](auto dims) {
                Shift* next = to;
                for (const std::int64_t place : kept) {
                  std::memcpy(next, from + place * dims, dims * sizeof(Shift));
                  next += dims;
                }
              });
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
  invariant(cells.rows.empty() || problem.queries.dims <= kMaxPeriodicDims,
            "a search has accepted these cells");
  const double limit = squared_limit(cutoff);
  return shift_type == DType::I8
             ? Filter<std::int8_t>(given, shifts, problem, cells).run(limit, shift_type, workers)
             : Filter<std::int32_t>(given, shifts, problem, cells).run(limit, shift_type, workers);
}

}  // namespace tiga::geometry
