// Loops over features. A strip is the few vectors that one round of the loop unrolls, so that code
// size is bounded at any width. The lanes run along a space's last axis.
#pragma once

#include "kernel/builder.h"
#include "kernel/view.h"

namespace tiga::kernel {

/// Where one vector starts in a space: on each axis, a loop counter plus a constant.
struct Point {
  /// Absent on the axes that no loop runs over.
  Vals counters;
  ir::Shape shifts;
  int lanes = 1;

  static Point origin(const Space& space) { return {Vals(space.size()), ir::Shape(space.size())}; }
  /// The sum of two points that move on different axes.
  Point operator+(const Point& other) const;
};

/// An element of an item: `moving + fixed`, which keeps the constant for the instruction's offset.
struct Element {
  Val moving;
  std::int64_t fixed = 0;
};

Element locate(Builder& builder, const View& view, const Point& point);

struct Strips {
  const Space& space;
  /// The axes to cover, in order.
  std::vector<std::size_t> axes;
  int lanes;
  /// Vectors in a strip, at most.
  int unroll;
};

std::vector<std::size_t> all_axes(const Space& space);

using StripBody = std::function<Vals(std::span<const Point>, const Vals&)>;

/// Emits `carried = body(strip, carried)` for strips that cover the axes.
Vals fold_strips(Builder& builder, const Strips& strips, Vals carried, const StripBody& body);
void for_each_strip(Builder& builder, const Strips& strips,
                    const std::function<void(std::span<const Point>)>& body);

}  // namespace tiga::kernel
