// Matrix products, register-blocked. A thread keeps a few rows by one vector of sums. The items
// come from shared memory, and the weights through the first-level cache, which all of a block's
// warps hit.
#include <numeric>

#include "cuda/emit.h"
#include "cuda/matrix.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

/// Eight rows by four columns make six FMAs a load, which keeps the arithmetic units the limit.
constexpr std::int64_t kTallest = 8;
/// The factors that a tall tile loads of a row at once. With four, a deep MLP spills registers.
constexpr int kTallDepth = 2;
constexpr int kRowsUnrolled = 4;
/// A tensor core's tile is 16 by 8 by 8, and one that is mostly padding gains nothing.
constexpr std::int64_t kNarrowestOnTensorCores = 8;

bool suits_tensor_cores(const Frame& frame, const Matrix& left, const Matrix& right) {
  return frame.machine.target.tensor_cores && left.dtype() == DType::F32 &&
         frame.team.size > kWarp &&
         std::min(left.columns(), right.columns()) >= kNarrowestOnTensorCores;
}

int lanes_of(const Frame& frame, const Matrix& matrix) {
  return static_cast<int>(std::gcd(matrix.columns(), frame.machine.lanes));
}

Vals zeros(Builder& b, std::int64_t count, Type type) { return Vals(count, b.constant({}, type)); }

void multiply_in_tiles(const Frame& frame, const Matrix& left, const Matrix& right,
                       const Matrix& result) {
  Builder& b = frame.builder();
  const int width = lanes_of(frame, right);
  const std::int64_t strips = right.columns() / width;
  const std::int64_t height = std::min(
      ceil_div(frame.usual_items * left.rows_per_item() * strips, frame.team.size), kTallest);
  const int depth = std::min(lanes_of(frame, left), height > kTallest / 2 ? kTallDepth : kWarp);
  // A thread's rows lie far apart, so that neighbouring threads read neighbouring rows.
  const Val apart = divide(left.rows() + (height - 1), height).first;

  frame.team.share(apart, strips, 1, [&](const Turn& turn) -> Finish {
    const Element column{turn.position * width};
    std::vector<Place> rows(height);
    for (std::int64_t i = 0; i < height; ++i)
      rows[i] = left.row(min(turn.item + (apart * i), left.rows() - 1));
    const auto add_steps = [&](Val step, Vals sums) {
      Vals weights(depth);
      for (int k = 0; k < depth; ++k)
        weights[k] = right.row(step).load({column.moving, k * right.columns()}, 1, width);
      for (std::int64_t i = 0; i < height; ++i) {
        const Val factors = rows[i].load({step}, 1, depth);
        for (int k = 0; k < depth; ++k) sums[i] = fma(b.extract(factors, k), weights[k], sums[i]);
      }
      return sums;
    };
    const Vals sums = b.loop(b.index(0), b.index(left.columns()), depth,
                             zeros(b, height, {left.dtype(), width}), add_steps);
    for (std::int64_t i = 0; i < height; ++i) {
      const Val row = turn.item + (apart * i);
      b.when(turn.is_valid & (row < left.rows()),
             [&] { result.row(row).store(column, 1, width, sums[i]); });
    }
    return [] {};
  });
}

/// With more threads than tiles, each tile has several partial sums, which share the rows.
void add_gram(const Frame& frame, const Matrix& left, const Matrix& right, std::size_t goal) {
  Builder& b = frame.builder();
  const int height = lanes_of(frame, left);
  const int width = lanes_of(frame, right);
  const std::int64_t strips = right.columns() / width;
  const std::int64_t tiles = left.columns() / height * strips;
  const int copies = threads_for(frame.team, tiles, kTallest);

  frame.team.share(b.index(copies), tiles, 1, [&](const Turn& turn) -> Finish {
    const auto [band, strip] = divide(turn.position, strips);
    const Element line{band * height};
    const Element column{strip * width};
    const auto add_row = [&](Val row, Vals sums) {
      const Val factors = left.row(row).load(line, 1, height);
      const Val others = right.row(row).load(column, 1, width);
      for (int i = 0; i < height; ++i) sums[i] = fma(b.extract(factors, i), others, sums[i]);
      return sums;
    };
    b.when(turn.is_valid, [&] {
      const Vals sums = walk(turn.item, left.rows(), copies, kRowsUnrolled,
                             zeros(b, height, {left.dtype(), width}), add_row);
      const Place total =
          frame.outlets[goal].value.item(frame.partial_sum(goal, copies, turn.item));
      const auto at = [&](int i) {
        return Element{(line.moving * right.columns()) + column.moving, i * right.columns()};
      };
      Vals before;
      for (int i = 0; i < height; ++i) before.push_back(total.load(at(i), 1, width));
      for (int i = 0; i < height; ++i) total.store(at(i), 1, width, before[i] + sums[i]);
    });
    return [] {};
  });
}

}  // namespace

void emit_product(const Frame& frame, ir::Value product) {
  const ir::Node& node = frame.program[product];
  const std::int64_t columns = node.type.shape.back();
  const Place weights = frame.place_of(node.operands[1]).item(frame.builder().index(0));
  const Matrix left(frame, frame.place_of(node.operands[0]), weights.size / columns);
  const Matrix right(frame, weights, columns);
  const Matrix result(frame, frame.stored.at(product), columns);
  (suits_tensor_cores(frame, left, right) ? multiply_on_tensor_cores : multiply_in_tiles)(
      frame, left, right, result);
}

void emit_gram(const Frame& frame, std::size_t goal) {
  const auto operand = [&](ir::Value value) {
    return Matrix(frame, frame.place_of(value), frame.program.type(value).shape.back());
  };
  const Matrix left = operand(frame.goals[goal].source);
  const Matrix right = operand(frame.goals[goal].partner);
  if (!suits_tensor_cores(frame, left, right)) return add_gram(frame, left, right, goal);
  const Place total =
      frame.outlets[goal].value.item(frame.partial_sum(goal, 1, frame.builder().index(0)));
  add_gram_on_tensor_cores(frame, left, right, {frame, total, right.columns()});
}

}  // namespace tiga::cuda
