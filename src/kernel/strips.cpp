#include "kernel/strips.h"

#include <numeric>

#include "support/arithmetic.h"

namespace tiga::kernel {
namespace {

class Nest {
 public:
  Nest(Builder& builder, const Strips& strips, const StripBody& body)
      : b_(builder), strips_(strips), body_(body), looped_(strips.axes.size()) {
    while (looped_ > 0 && unrolled_ * steps(looped_ - 1) <= strips.unroll) {
      unrolled_ *= steps(--looped_);
    }
  }

  [[nodiscard]] Vals emit(std::size_t level, Point at, Vals carried) const {
    if (looped_ == 0) return body_(expand({at}, 0), carried);
    const std::size_t axis = strips_.axes[level];
    const std::int64_t extent = strips_.space[axis];
    if (level + 1 < looped_) {
      return b_.loop(b_.index(0), b_.index(extent), 1, carried, [&](Val i, const Vals& values) {
        at.counters[axis] = i;
        return emit(level + 1, at, values);
      });
    }
    // The innermost loop takes equal strips, and then what remains.
    const std::int64_t rounds =
        ceil_div(steps(level), std::max<std::int64_t>(strips_.unroll / unrolled_, 1));
    const std::int64_t stride = ceil_div(steps(level), rounds) * unit(level);
    const std::int64_t whole = extent / stride * stride;
    carried =
        b_.loop(b_.index(0), b_.index(whole), stride, carried, [&](Val i, const Vals& values) {
          Point start = at;
          start.counters[axis] = i;
          return body_(expand(along({start}, level, 0, stride), level + 1), values);
        });
    if (whole == extent) return carried;
    return body_(expand(along({at}, level, whole, extent), level + 1), carried);
  }

 private:
  [[nodiscard]] bool has_lanes(std::size_t level) const {
    return strips_.axes[level] + 1 == strips_.space.size();
  }
  [[nodiscard]] std::int64_t unit(std::size_t level) const {
    return has_lanes(level) ? strips_.lanes : 1;
  }
  [[nodiscard]] std::int64_t steps(std::size_t level) const {
    return ceil_div(strips_.space[strips_.axes[level]], unit(level));
  }

  /// Each point, repeated over [begin, end) of one axis.
  [[nodiscard]] std::vector<Point> along(const std::vector<Point>& points, std::size_t level,
                                         std::int64_t begin, std::int64_t end) const {
    std::vector<Point> result;
    for (const Point& point : points) {
      for (std::int64_t shift = begin; shift < end; shift += unit(level)) {
        Point& next = result.emplace_back(point);
        next.shifts[strips_.axes[level]] = shift;
        next.lanes = static_cast<int>(std::min(unit(level), end - shift));
      }
    }
    return result;
  }

  /// Each point, repeated over all the axes from `level` on.
  [[nodiscard]] std::vector<Point> expand(std::vector<Point> points, std::size_t level) const {
    for (; level < strips_.axes.size(); ++level) {
      points = along(points, level, 0, strips_.space[strips_.axes[level]]);
    }
    return points;
  }

  Builder& b_;
  const Strips& strips_;
  const StripBody& body_;
  std::size_t looped_;         // the levels from here on are unrolled whole
  std::int64_t unrolled_ = 1;  // into this many vectors
};

}  // namespace

Point Point::operator+(const Point& other) const {
  Point sum = *this;
  for (std::size_t axis = 0; axis < shifts.size(); ++axis) {
    if (other.counters[axis].present()) sum.counters[axis] = other.counters[axis];
    sum.shifts[axis] += other.shifts[axis];
  }
  sum.lanes = std::max(lanes, other.lanes);
  return sum;
}

Element locate(Builder& builder, const View& view, const Point& point) {
  Element element{builder.index(0), view.base};
  for (std::size_t axis = 0; axis < point.shifts.size(); ++axis) {
    if (point.counters[axis].present())
      element.moving = element.moving + (point.counters[axis] * view.strides[axis]);
    element.fixed += point.shifts[axis] * view.strides[axis];
  }
  return element;
}

std::vector<std::size_t> all_axes(const Space& space) {
  std::vector<std::size_t> axes(space.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Vals fold_strips(Builder& builder, const Strips& strips, Vals carried, const StripBody& body) {
  return Nest(builder, strips, body).emit(0, Point::origin(strips.space), std::move(carried));
}

void for_each_strip(Builder& builder, const Strips& strips,
                    const std::function<void(std::span<const Point>)>& body) {
  fold_strips(builder, strips, {}, [&](std::span<const Point> strip, const Vals&) {
    body(strip);
    return Vals{};
  });
}

}  // namespace tiga::kernel
