// Reductions in registers. Each segment of a row starts from the identity. If earlier edges of its
// row were seen in another block or piece, its result is then merged into theirs.
#pragma once

#include "kernel/evaluator.h"

namespace tiga::kernel {

/// A reduction so far. `winner` is absent unless the goal tracks it, and is -1 before any edge.
struct Partial {
  Val value, winner;

  /// `at` has fixed places, here and below.
  static Partial load(const Goal& goal, const Outlet& at, const View& view, const Point& point);
  void store(const Outlet& at, const View& view, const Point& point) const;
};

Partial merge(const Goal& goal, const Partial& earlier, const Partial& later);

/// One vector of a goal's results for a segment.
struct Result {
  const Sink* sink;
  Point point;
  Partial partial;
};

Val identity(const Frame& frame, const Sink& sink, int lanes);

/// For each point and each of the stage's sinks, the result before the segment's first edge.
std::vector<Result> start_results(const Frame& frame, const Stage& stage, const Segment& segment,
                                  std::span<const Point> points);
void add_edge(const Frame& frame, Evaluator& evaluator, Val slot, Result& result);
/// Stores the results at their goals' outlets, or merges them into what is there.
void commit(const Frame& frame, const Segment& segment, std::span<const Result> results);

/// Results as the values that a loop carries, and back.
Vals registers_of(std::span<const Result> results);
void assign(std::span<Result> results, const Vals& registers);

}  // namespace tiga::kernel
