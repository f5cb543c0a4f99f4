// The threads that run a stage together: a block, a warp, or a few lanes of one. Every stage is a
// loop that they share, over a block's items and the positions in each.
#pragma once

#include "cuda/target.h"
#include "kernel/strips.h"

namespace tiga::cuda {

using namespace kernel;

/// Scalars, 3-vectors and four heads: what one thread loads at once.
inline constexpr std::int64_t kNarrow = 4;

/// The quotient and remainder of a non-negative index.
std::pair<Val, Val> divide(Val index, std::int64_t divisor);

/// One thread's part in one round of a shared loop.
struct Turn {
  /// Always in range. Threads past the end repeat the last item, and must store nothing.
  Val item, position;
  Val is_valid;
};

/// The part of a turn that shuffles and stores.
using Finish = std::function<void()>;

struct Team {
  /// This thread's number in the team.
  Val rank;
  /// A power of two.
  int size = kWarp;
  /// The team's lanes in this thread's warp.
  Val mask;

  /// Waits for the whole team, and for what it has written.
  void sync() const;
  /// Combines `value` over each aligned run of `lanes` lanes, all of which get the result.
  [[nodiscard]] Val combine(Math math, Val value, int lanes) const;
  /// One round of that: with the lane whose number differs in the bit `distance`.
  [[nodiscard]] Val combine_pairs(Math math, Val value, int distance) const;
  /// This thread's team, when this one is cut into teams of `lanes` lanes.
  [[nodiscard]] Team part(int lanes) const;
  /// The same team, with a rank that the compiler cannot connect to this one's. Otherwise it moves
  /// every stage's addresses out of the loop over works, and they fill the registers together.
  [[nodiscard]] Team afresh() const;

  /// Runs `body` for `positions` positions of each item. Neighbouring lanes get neighbouring
  /// positions, and all the lanes of a warp make the same rounds. A round begins `unroll` turns
  /// before it finishes any, so that their loads are under way together.
  void share(Val items, std::int64_t positions, int unroll,
             const std::function<Finish(const Turn&)>& body) const;
};

/// `for (i = begin; i < end; i += step) carried = body(i, carried)` in one thread, for a body that
/// only loads. It is unrolled with no remainder loop, in which a short row would wait for each
/// load.
Vals walk(Val begin, Val end, std::int64_t step, int unroll, Vals carried,
          const std::function<Vals(Val, const Vals&)>& body);

/// The vectors that cover some axes of a space, numbered in row-major order.
class Positions {
 public:
  /// Vectors have as many lanes as divide both the last axis and `most_lanes`.
  Positions(const Space& space, std::vector<std::size_t> axes, int most_lanes);
  Positions(const Space& space, int most_lanes) : Positions(space, all_axes(space), most_lanes) {}

  [[nodiscard]] std::int64_t count() const { return ir::size_of(extents_); }
  [[nodiscard]] int lanes() const { return origin_.lanes; }
  [[nodiscard]] Point at(Val position) const;

 private:
  std::vector<std::size_t> axes_;
  ir::Shape extents_;
  Point origin_;
};

}  // namespace tiga::cuda
