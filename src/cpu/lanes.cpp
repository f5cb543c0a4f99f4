#include "cpu/lanes.h"

#include <array>
#include <numeric>

namespace tiga::cpu {
namespace {

std::vector<std::int64_t> run_of(int first, int count) {
  std::vector<std::int64_t> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return lanes;
}

/// Shuffles each group of four lanes alike: 0 to 3 pick from `a`'s group, and 4 to 7 from `b`'s.
Val in_groups(Val a, Val b, std::array<int, kLaneGroup> pattern) {
  std::vector<std::int64_t> lanes;
  for (int group = 0; group < a.lanes(); group += kLaneGroup) {
    for (const int pick : pattern) {
      lanes.push_back(group + (pick % kLaneGroup) + (pick < kLaneGroup ? 0 : a.lanes()));
    }
  }
  return a.builder().shuffle({a, b}, lanes);
}

Val halve_to(ir::Math math, Val vector, int lanes) {
  while (vector.lanes() > lanes) {
    const int half = vector.lanes() / 2;
    vector = lanes_from(vector, 0, half).apply(math, lanes_from(vector, half, half));
  }
  return vector;
}

}  // namespace

Val lanes_from(Val vector, int first, int count) {
  return vector.builder().shuffle({vector}, run_of(first, count));
}

Val join_all(Vals parts) {
  while (parts.size() > 1) {
    for (std::size_t i = 0; i < parts.size() / 2; ++i) {
      const Val low = parts[2 * i];
      parts[i] = low.builder().shuffle({low, parts[(2 * i) + 1]}, run_of(0, 2 * low.lanes()));
    }
    parts.resize(parts.size() / 2);
  }
  return parts[0];
}

Val widen(Val value, int lanes, ir::Scalar fill) {
  if (value.lanes() == lanes) return value;
  std::vector<std::int64_t> picks = run_of(0, value.lanes());
  picks.resize(lanes, value.lanes());
  return value.builder().shuffle({value, value.builder().constant(fill, value.type())}, picks);
}

Vals transpose(const Vals& items) {
  kernel::Builder& b = items[0].builder();
  const int features = items[0].lanes();
  Vals columns;
  if (features == 1 || items.size() % kLaneGroup != 0) {
    for (int feature = 0; feature < features; ++feature) {
      Vals scalars;
      for (const Val item : items) scalars.push_back(b.extract(item, feature));
      columns.push_back(b.pack(scalars));
    }
    return columns;
  }
  std::array<Val, kLaneGroup> rows;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    Vals parts;
    for (std::size_t i = row; i < items.size(); i += kLaneGroup) {
      parts.push_back(widen(items[i], kLaneGroup, ir::Scalar().to(items[i].dtype())));
    }
    rows.at(row) = join_all(parts);
  }
  for (const std::array<int, kLaneGroup> pair : {std::array{0, 4, 1, 5}, std::array{2, 6, 3, 7}}) {
    const Val low = in_groups(rows[0], rows[1], pair);
    const Val high = in_groups(rows[2], rows[3], pair);
    columns.push_back(in_groups(low, high, {0, 1, 4, 5}));
    columns.push_back(in_groups(low, high, {2, 3, 6, 7}));
  }
  columns.resize(features);
  return columns;
}

Vals combine_lanes(ir::Combine combine, const Vals& vectors) {
  const ir::Math math = ir::math_of(combine);
  const auto pairwise = [&](Val a, Val b) {
    return in_groups(a, b, {0, 2, 4, 6}).apply(math, in_groups(a, b, {1, 3, 5, 7}));
  };
  Vals scalars;
  while (scalars.size() < vectors.size()) {
    const std::size_t first = scalars.size();
    const std::size_t count = std::min<std::size_t>(vectors.size() - first, kLaneGroup);
    if (count == 1 || vectors[first].lanes() < kLaneGroup) {
      scalars.push_back(halve_to(math, vectors[first], 1));
      continue;
    }
    // Four vectors share their shuffles, and end as the four lanes of one.
    const auto at = [&](std::size_t i) { return vectors[first + std::min(i, count - 1)]; };
    const Val low = pairwise(at(0), at(1));
    const Val high = count > 2 ? pairwise(at(2), at(3)) : low;
    const Val all = halve_to(math, pairwise(low, high), kLaneGroup);
    for (std::size_t i = 0; i < count; ++i) {
      scalars.push_back(all.builder().extract(all, static_cast<int>(i)));
    }
  }
  return scalars;
}

}  // namespace tiga::cpu
