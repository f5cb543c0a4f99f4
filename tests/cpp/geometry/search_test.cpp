// The Python tests compare searches more widely. These run them under the sanitizers, and reach the
// vector widths that this processor would not choose.
#include "geometry/search.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "geometry/pick.h"

namespace tiga::geometry {
namespace {

using Values = std::vector<double>;
using Ids = std::vector<std::int64_t>;

/// In the unit cube, on ever finer scales, and with repeats.
Values random_values(std::int64_t count, std::mt19937& random) {
  Values values(count);
  for (double& value : values) value = std::pow(static_cast<double>(random() % 40) / 39, 6);
  return values;
}

double squared_distance(const Points& points, std::int64_t a, std::int64_t b) {
  double sum = 0;
  for (std::int64_t axis = 0; axis < points.dims; ++axis) {
    const double step =
        points.coordinates[a * points.dims + axis] - points.coordinates[b * points.dims + axis];
    const volatile double square = step * step;  // so that it is not fused with the sum
    sum += square;
  }
  return sum;
}

Ids row_of(const Graph& graph, std::int64_t row) {
  const Adjacency& rows = graph.by(Side::Dst);
  Ids ids;
  for (std::int64_t at = rows.offsets[row]; at < rows.offsets[row + 1]; ++at)
    ids.push_back(rows.neighbours[at]);
  return ids;
}

void expect_picks(const Picker& picker, const Points& points, const Columns& columns) {
  const double limit = squared_distance(points, 0, 7);
  std::vector<std::uint32_t> expected;
  for (std::int64_t place = 3; place < points.count; ++place) {
    if (squared_distance(points, 0, place) <= limit) expected.push_back(place);
  }
  std::vector<std::uint32_t> picked(columns.stride);
  std::vector<std::uint32_t> labels(columns.stride);
  std::iota(labels.begin(), labels.end(), 0);
  Values squares(columns.stride);
  Values box(points.coordinates, points.coordinates + points.dims);
  box.insert(box.end(), points.coordinates, points.coordinates + points.dims);
  double farthest = 0;
  const Pick pick{columns,       3, points.count, limit, picked.data(), squares.data(),
                  labels.data(), 7, &farthest};
  const auto result = [&](Picker::Function function) {
    const std::int64_t count = function(pick, box.data());
    return std::vector(picked.begin(), picked.begin() + count);
  };
  EXPECT_EQ(result(picker.near_box), expected);
  EXPECT_EQ(result(picker.near_point), expected);
  for (std::int64_t place = 3; place < points.count; ++place)
    ASSERT_EQ(squares[place - 3], squared_distance(points, 0, place));
  std::erase(expected, 7);
  EXPECT_EQ(result(picker.label_near_point), expected);
  EXPECT_EQ(farthest, limit);
}

TEST(Search, EveryVectorWidthGivesTheSameBits) {
  std::mt19937 random(0);
  for (const std::int64_t dims : {1, 3, 5}) {
    const Values values = random_values(150 * dims, random);
    const Points points{values.data(), nullptr, 150, dims};
    Values memory((points.count + kPickPadding) * dims);
    const Columns columns{memory.data(), points.count + kPickPadding, dims};
    for (std::int64_t at = 0; at < std::ssize(values); ++at)
      columns[at % dims][at / dims] = values[at];
    for (const Picker& picker : pickers()) expect_picks(picker, points, columns);
  }
}

TEST(Search, AgreesWithBruteForce) {
  std::mt19937 random(1);
  for (const std::int64_t dims : {1, 3, 4}) {
    const Values values = random_values(200 * dims, random);
    const Points points{values.data(), nullptr, 200, dims};
    const Problem problem{points, points, 1, true};
    const Graph within_cutoff = radius(problem, {}, 0.05, {.threads = 2}).graph;
    const Graph five = nearest(problem, 5, {.threads = 2});
    for (std::int64_t row = 0; row < points.count; row += 3) {
      Ids others(points.count);
      std::iota(others.begin(), others.end(), 0);
      std::erase(others, row);
      const auto square = [&](std::int64_t id) { return squared_distance(points, row, id); };
      Ids near = others;
      std::erase_if(near, [&](std::int64_t id) { return std::sqrt(square(id)) > 0.05; });
      Ids found = row_of(within_cutoff, row);
      std::ranges::sort(found);
      ASSERT_EQ(found, near);
      std::ranges::partial_sort(others, others.begin() + 5, {},
                                [&](std::int64_t id) { return std::pair(square(id), id); });
      ASSERT_EQ(row_of(five, row), Ids(others.begin(), others.begin() + 5));
    }
  }
}

TEST(Search, ShiftsOfEitherWidthReachAcrossTheCell) {
  for (const auto& [away, dtype] : {std::pair(0.0, DType::I8), std::pair(1000.0, DType::I32)}) {
    const Values values{0.125, away + 0.875};
    const Points points{values.data(), nullptr, 2, 1};
    for (const double cutoff : {0.25, 0.3}) {  // the first is a close call
      const Neighbours found =
          radius({points, points, 1, true}, {{1}, {true}, {away + 1}, {{2, 4}}}, cutoff);
      ASSERT_EQ(found.graph.num_edges(), 2);
      ASSERT_EQ(found.shift_type, dtype);
      const auto shift = [&, narrow = dtype == DType::I8](int edge) -> double {
        return narrow ? found.shifts.as<std::int8_t>()[edge]
                      : found.shifts.as<std::int32_t>()[edge];
      };
      EXPECT_EQ(shift(0), -away - 1);
      EXPECT_EQ(shift(1), away + 1);
    }
  }
}

}  // namespace
}  // namespace tiga::geometry
