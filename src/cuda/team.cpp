#include "cuda/team.h"

#include <bit>
#include <numeric>

namespace tiga::cuda {

std::pair<Val, Val> divide(Val index, std::int64_t divisor) {
  const auto bits = static_cast<std::uint64_t>(divisor);
  if (std::has_single_bit(bits)) return {index >> std::countr_zero(bits), index & (divisor - 1)};
  const Val quotient = index / divisor;
  return {quotient, index - (quotient * divisor)};
}

void Team::sync() const {
  if (size > kWarp) {
    rank.builder().intrinsic("__syncthreads", {});
  } else if (size > 1) {
    rank.builder().intrinsic("sync_lanes", {mask});
  }
}

Val Team::combine(Math math, Val value, int lanes) const {
  for (int distance = 1; distance < lanes; distance *= 2)
    value = combine_pairs(math, value, distance);
  return value;
}

Val Team::combine_pairs(Math math, Val value, int distance) const {
  Builder& b = rank.builder();
  Vals others;
  for (int lane = 0; lane < value.lanes(); ++lane) {
    others.push_back(b.intrinsic("exchange", {mask, b.extract(value, lane), mask.with(distance)},
                                 {value.dtype()}));
  }
  return value.apply(math, b.pack(others));
}

Team Team::part(int lanes) const {
  const Val first = rank.builder().cast(rank & (kWarp - lanes), mask.dtype());
  return {rank & (lanes - 1), lanes, mask.with((std::int64_t{1} << lanes) - 1) << first};
}

Team Team::afresh() const {
  Builder& b = rank.builder();
  const Val hidden = b.intrinsic("opaque", {b.cast(rank, DType::I32)}, {DType::I32});
  return {b.to_index(hidden) & (size - 1), size, mask};
}

void Team::share(Val items, std::int64_t positions, int unroll,
                 const std::function<Finish(const Turn&)>& body) const {
  Builder& b = rank.builder();
  const Val lane = size > kWarp ? rank & (kWarp - 1) : rank;
  const Val count = items * positions;
  b.loop(rank - lane, count, std::int64_t{size} * unroll, [&](Val first) {
    std::vector<Finish> turns;
    for (int turn = 0; turn < unroll; ++turn) {
      const Val index = first + lane + (turn * size);
      auto [item, position] = divide(index, positions);
      // Put this way, the compiler sees that a thread keeps its position.
      if (size % positions == 0) position = divide(rank, positions).second;
      turns.push_back(body({min(item, items - 1), position, index < count}));
    }
    for (const Finish& finish : turns) finish();
  });
}

Vals walk(Val begin, Val end, std::int64_t step, int unroll, Vals carried,
          const std::function<Vals(Val, const Vals&)>& body) {
  return begin.builder().loop(begin, end, step * unroll, std::move(carried),
                              [&](Val first, const Vals& before) {
                                Vals values = body(first, before);
                                for (int turn = 1; turn < unroll; ++turn) {
                                  const Val index = first + (turn * step);
                                  const Vals next = body(min(index, end - 1), values);
                                  for (std::size_t i = 0; i < values.size(); ++i)
                                    values[i] = select(index < end, next[i], values[i]);
                                }
                                return values;
                              });
}

Positions::Positions(const Space& space, std::vector<std::size_t> axes, int most_lanes)
    : axes_(std::move(axes)), origin_(Point::origin(space)) {
  for (const std::size_t axis : axes_) {
    if (axis + 1 == space.size())
      origin_.lanes = static_cast<int>(std::gcd(space[axis], most_lanes));
    extents_.push_back(space[axis] / origin_.lanes);
  }
}

Point Positions::at(Val position) const {
  Point point = origin_;
  for (std::size_t i = axes_.size(); i-- > 0;) {
    Val digit = position;
    if (i > 0) std::tie(position, digit) = divide(position, extents_[i]);
    point.counters[axes_[i]] = digit * (i + 1 == axes_.size() ? point.lanes : 1);
  }
  return point;
}

}  // namespace tiga::cuda
