// The few rows that one thread of a band takes, with their own values and their results so far in
// registers.
#pragma once

#include "cuda/division.h"
#include "cuda/frame.h"
#include "kernel/partial.h"

namespace tiga::cuda {

struct BandRow {
  /// Always in range. Threads past the end repeat the last row, and store nothing.
  Val row, is_valid;
};

/// What one row meets in one turn.
struct BandEdge {
  /// In range even where there is no edge.
  Val neighbour;
  Val exists, id;
  /// Only on a stencil.
  Val tap;
};

class ThreadRows {
 public:
  /// Loads the rows' own values.
  ThreadRows(const Frame& frame, const Division& division, ir::Map map, Val head, Val part,
             std::vector<BandRow> rows);

  /// The results before any edge.
  [[nodiscard]] Vals start() const { return registers_of(results_); }
  /// The results after an edge for each row. `staged` has fixed places for the arrays of a
  /// neighbour that they share. All the lanes of a warp must come here together.
  [[nodiscard]] Vals add(const Vals& before, std::span<const BandEdge> edges,
                         const std::map<ir::Value, Place>& staged = {}) const;
  /// Stores the results at their outlets, or unless `is_first` merges them into what is there.
  void commit(const Vals& registers, Val is_first) const;

 private:
  class EdgeLanes;

  /// Whether this thread stores the elements of a view, which several may have computed.
  [[nodiscard]] Val owns(const View& view) const;
  void add_edge(EdgeLanes& lanes, const BandEdge& edge, kernel::Result& result) const;

  const Frame& frame_;
  const Division& division_;
  ir::Map map_;
  Space space_;
  Point point_;
  std::vector<BandRow> rows_;
  /// One for each vector of a goal. Their destinations have a further axis, for its lanes.
  std::vector<Sink> sinks_, writes_;
  /// By goal.
  std::vector<Point> points_;
  /// By row and sink.
  std::vector<kernel::Result> results_;
};

}  // namespace tiga::cuda
