// Matrix products, register-blocked. A tile is a few rows by a few vectors of accumulators; each
// step loads one vector a column and broadcasts one scalar a row, so nearly every instruction is an
// FMA.
#include "cpu/emit.h"
#include "support/arithmetic.h"

namespace tiga::cpu {
namespace {

/// Steps of a product's inner loop in one round of it.
constexpr int kStepsUnrolled = 4;
/// Enough independent sums to keep the FMA units busy with a single column of vectors.
constexpr int kTallest = 12;

/// Vectors across a tile. Odd counts go in threes, which leaves fewer for a narrow last tile.
int tile_width(const Machine& machine, std::int64_t columns) {
  if (machine.target.registers >= 32) return 4;
  return ceil_div(columns, machine.lanes) % 2 == 0 ? 2 : 3;
}

int tile_height(const Machine& machine, std::size_t width) {
  const int columns = static_cast<int>(width);
  int height = std::min((machine.target.registers - 1 - columns) / columns, kTallest);
  while (kTileUnit % height != 0) --height;
  return height;
}

Vals zeros(kernel::Builder& b, DType dtype, std::size_t height, std::span<const Point> columns) {
  Vals sums;
  for (std::size_t row = 0; row < height; ++row) {
    for (const Point& column : columns)
      sums.push_back(b.constant(ir::Scalar::real(0), {dtype, column.lanes}));
  }
  return sums;
}

/// Where a point of a one-axis space is, past `start` elements.
Element after(Val start, const Point& point, std::int64_t stride = 1) {
  const Element element = locate(start.builder(), {0, {stride}}, point);
  return {start + element.moving, element.fixed};
}

/// Adds the outer product of `scalar(row)` and the columns of `vectors` from `start` on.
void add_outer(Vals& sums, const std::function<Val(std::size_t)>& scalar, const Place& vectors,
               const Element& start, std::span<const Point> columns) {
  Vals loaded;
  for (const Point& column : columns) {
    const Element at = after(start.moving, column);
    loaded.push_back(vectors.load({at.moving, at.fixed + start.fixed}, 1, column.lanes));
  }
  for (std::size_t row = 0; row < sums.size() / columns.size(); ++row) {
    const Val factor = scalar(row);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      Val& sum = sums[(row * columns.size()) + i];
      sum = fma(factor, loaded[i], sum);
    }
  }
}

class ProductEmitter {
 public:
  ProductEmitter(const Frame& frame, ir::Value product)
      : frame_(frame),
        b_(frame.builder()),
        x_(frame.place_of(frame.program[product].operands[0])),
        matrix_(frame.place_of(frame.program[product].operands[1]).item(b_.index(0))),
        result_(frame.stored.at(product)),
        columns_{frame.program.type(product).shape.back()},
        steps_{matrix_.size / columns_[0]} {}

  /// The columns are outermost, so that their panel of the matrix stays in the nearest cache.
  void emit() const {
    const Machine& machine = frame_.machine;
    const Val count = frame_.block.count;
    for_each_strip(b_, {columns_, {0}, machine.lanes, tile_width(machine, columns_[0])},
                   [&](std::span<const Point> columns) {
                     const int height =
                         b_.constant_of(count) ? 1 : tile_height(machine, columns.size());
                     b_.loop(b_.index(0), count, height, [&](Val slot) {
                       b_.loop(b_.index(0), b_.index(x_.size / steps_[0]), 1,
                               [&](Val leading) { emit_tile(slot, height, leading, columns); });
                     });
                   });
  }

 private:
  void emit_tile(Val slot, int height, Val leading, std::span<const Point> columns) const {
    const Items& block = frame_.block;
    // Scratch is padded for a last tile that runs past the block; other arrays repeat their last
    // item.
    std::vector<Place> rows(height);
    for (int row = 0; row < height; ++row) {
      rows[row] =
          x_.padded ? shifted(x_, slot, row) : block.item_of(x_, min(slot + row, block.count - 1));
    }
    const auto add_steps = [&](std::span<const Point> steps, Vals sums) {
      for (const Point& step : steps) {
        const Element feature = after(leading * steps_[0], step);
        add_outer(
            sums, [&](std::size_t row) { return rows[row].load(feature, 0, 1); }, matrix_,
            after(b_.index(0), step, columns_[0]), columns);
      }
      return sums;
    };
    const Vals sums = fold_strips(b_, {steps_, {0}, 1, kStepsUnrolled},
                                  zeros(b_, x_.dtype, height, columns), add_steps);
    auto sum = sums.begin();
    for (int row = 0; row < height; ++row) {
      for (const Point& column : columns) {
        shifted(result_, slot, row)
            .store(after(leading * columns_[0], column), 1, column.lanes, *sum++);
      }
    }
  }

  /// Item `slot + row`, as one moving address and a constant offset.
  [[nodiscard]] Place shifted(const Place& place, Val slot, int row) const {
    Place item = place.item(slot);
    item.base = b_.offset(item.base, place.item_stride, row);
    return item;
  }

  const Frame& frame_;
  kernel::Builder& b_;
  const Place& x_;
  Place matrix_;
  const Place& result_;
  kernel::Space columns_, steps_;
};

}  // namespace

void emit_product(const Frame& frame, ir::Value product) { ProductEmitter(frame, product).emit(); }

void emit_gram(const Frame& frame, std::size_t goal) {
  kernel::Builder& b = frame.builder();
  const Machine& machine = frame.machine;
  const Place& left = frame.place_of(frame.goals[goal].source);
  const Place& right = frame.place_of(frame.goals[goal].partner);
  const Place& total = frame.outlets[goal].value;
  const kernel::Space all_rows{frame.program.type(frame.goals[goal].source).shape.back()};
  const kernel::Space all_columns{total.size / all_rows[0]};

  const auto emit_tile = [&](std::span<const Point> rows, std::span<const Point> columns) {
    const auto add_item = [&](Val slot, const Vals& carried) {
      const Place x = frame.block.item_of(left, slot);
      const Place y = frame.block.item_of(right, slot);
      return b.loop(b.index(0), b.index(left.size / all_rows[0]), 1, carried,
                    [&](Val leading, Vals sums) {
                      const auto scalar = [&](std::size_t row) {
                        return x.load(after(leading * all_rows[0], rows[row]), 0, 1);
                      };
                      add_outer(sums, scalar, y, {leading * all_columns[0]}, columns);
                      return sums;
                    });
    };
    const Vals sums = b.loop(b.index(0), frame.block.count, 1,
                             zeros(b, total.dtype, rows.size(), columns), add_item);
    auto sum = sums.begin();
    for (const Point& row : rows) {
      for (const Point& column : columns) {
        const Element start = after(b.index(0), row, all_columns[0]);
        Element at = after(start.moving, column);
        at.fixed += start.fixed;
        total.store(at, 1, column.lanes, total.load(at, 1, column.lanes) + *sum++);
      }
    }
  };
  for_each_strip(b, {all_columns, {0}, machine.lanes, tile_width(machine, all_columns[0])},
                 [&](std::span<const Point> columns) {
                   for_each_strip(b, {all_rows, {0}, 1, tile_height(machine, columns.size())},
                                  [&](std::span<const Point> rows) { emit_tile(rows, columns); });
                 });
}

}  // namespace tiga::cpu
