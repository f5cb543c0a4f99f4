// Products as `mma.m16n8k8` on TF32, which also holds every float16 and bfloat16 exactly. The PTX
// manual's "Matrix Fragments for mma.m16n8k8" says which lane holds which element.
#include "cuda/matrix.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

constexpr int kHeight = 16;
constexpr int kWidth = 8;
constexpr int kDepth = 8;
/// Tiles side by side in one warp, which share the fragment of the left factor.
constexpr std::int64_t kMostTiles = 4;

/// An index, and the extent that it may lie beyond.
struct Bounded {
  Val index, is_inside;
};

/// `index` lies within `extent` rounded up to `unit`.
Bounded bound(Val index, Val extent, std::int64_t unit) {
  Builder& b = index.builder();
  const auto known = b.constant_of(extent);
  if (known && known->as_integer() % unit == 0)
    return {index, b.constant(Scalar::integer(1), {DType::Bool})};
  return {min(index, extent - 1), index < extent};
}

struct Extents {
  Val rows;
  std::int64_t usual_rows, columns;
  Val depth;
};

using Read = std::function<Val(Val, Val)>;

/// Calls `put(row, column, sum of left(row, k) * right(k, column))`.
void multiply(const Team& team, const Extents& extents, const Read& left, const Read& right,
              const std::function<void(Val, Val, Val)>& put) {
  Builder& b = team.rank.builder();
  const std::int64_t across = ceil_div(extents.columns, kWidth);
  const std::int64_t each = ceil_div(extents.usual_rows, kHeight) * across / (team.size / kWarp);
  const std::int64_t tiles = std::clamp<std::int64_t>(std::min(each, across), 1, kMostTiles);
  const std::int64_t strips = ceil_div(across, tiles);
  const Val bands = divide(extents.rows + (kHeight - 1), kHeight).first;

  team.share(bands * strips, kWarp, 1, [&](const Turn& turn) -> Finish {
    const auto [band, strip] = divide(turn.item, strips);
    const auto [group, member] = divide(turn.position, 4);
    const auto row = [&, top = (band * kHeight) + group](int i) {
      return bound(top + (i * kHeight / 2), extents.rows, kHeight);
    };
    const auto column = [&, first = strip * (tiles * kWidth)](std::int64_t tile, Val offset) {
      return bound(first + offset + (tile * kWidth), b.index(extents.columns), tiles * kWidth);
    };
    const auto add_step = [&, group, member](Val first, Vals sums) {
      const auto k = [&](int i) {
        return bound(first + member + (i * kDepth / 2), extents.depth, kDepth);
      };
      const auto factor = [&](int i, Val value) { return select(k(i).is_inside, value, 0); };
      Vals lefts;
      for (int i = 0; i < 4; ++i)
        lefts.push_back(factor(i / 2, left(row(i % 2).index, k(i / 2).index)));
      for (std::int64_t tile = 0; tile < tiles; ++tile) {
        Vals rights;
        for (int i = 0; i < 2; ++i)
          rights.push_back(factor(i, right(k(i).index, column(tile, group).index)));
        sums[tile] = b.intrinsic("multiply_tile", {b.pack(lefts), b.pack(rights), sums[tile]},
                                 sums[tile].type());
      }
      return sums;
    };
    const Vals sums = b.loop(b.index(0), extents.depth, kDepth,
                             Vals(tiles, b.constant({}, {DType::F32, 4})), add_step);
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      for (int i = 0; i < 4; ++i) {
        const Bounded y = row(i / 2);
        const Bounded x = column(tile, (member * 2) + (i % 2));
        b.when(y.is_inside & x.is_inside, [&] { put(y.index, x.index, b.extract(sums[tile], i)); });
      }
    }
    return [] {};
  });
}

Read elements_of(const Matrix& matrix) {
  return [&](Val row, Val column) { return matrix.row(row).load({column}, 0, 1); };
}

}  // namespace

void multiply_on_tensor_cores(const Frame& frame, const Matrix& left, const Matrix& right,
                              const Matrix& result) {
  const Extents extents{left.rows(), frame.usual_items * left.rows_per_item(), right.columns(),
                        frame.builder().index(left.columns())};
  multiply(frame.team, extents, elements_of(left), elements_of(right),
           [&](Val row, Val column, Val sum) { result.row(row).store({column}, 0, 1, sum); });
}

void add_gram_on_tensor_cores(const Frame& frame, const Matrix& left, const Matrix& right,
                              const Matrix& total) {
  const Extents extents{frame.builder().index(left.columns()), left.columns(), right.columns(),
                        left.rows()};
  multiply(
      frame.team, extents, [&](Val line, Val row) { return elements_of(left)(row, line); },
      elements_of(right),
      [&](Val line, Val column, Val sum) {
        total.row(line).store({column}, 0, 1, elements_of(total)(line, column) + sum);
      });
}

}  // namespace tiga::cuda
