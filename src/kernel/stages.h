// Cuts the feature maths of one domain into stages. A stage is one loop over a block of nodes or
// edges that fills its vectors in one way, and computes what it needs inline. A value is stored in
// scratch memory between stages only where it cannot be computed inline, or would be too often.
#pragma once

#include "kernel/view.h"

namespace tiga::kernel {

/// A fold over this many elements is unrolled, with no horizontal step.
inline constexpr std::int64_t kShortFold = 4;

enum class GoalKind : std::uint8_t {
  Write,   ///< `source` goes to memory.
  Rows,    ///< It is combined over each row.
  Total,   ///< It is summed over all items.
  Gram,    ///< Its outer products with `partner` are.
  Table,   ///< It is added to the row of a table that `partner` picks.
  States,  ///< It is a scan, whose states are wanted at the rows' ends.
};

/// What the stages are for.
struct Goal {
  GoalKind kind = GoalKind::Write;
  ir::Value source;
  ir::Combine combine = ir::Combine::Sum;
  /// Of a maximum or minimum: the winning edge is wanted as well.
  bool tracks_winner = false;
  ir::Value partner;

  [[nodiscard]] bool ends_rows() const {
    return kind == GoalKind::Rows || kind == GoalKind::States;
  }
};

enum class StageKind : std::uint8_t {
  AcrossItems,      ///< Narrow values: a lane an item, a register a feature.
  AcrossFeatures,   ///< One item at a time, in strips.
  FoldFeatures,     ///< Likewise, combining the axes on which the destination does not move.
  CopyScalars,      ///< One-element values from scratch to memory.
  Accumulate,       ///< Row by row and strip by strip, with accumulators in registers.
  AccumulateAlong,  ///< Narrow values from scratch, with the lanes along each row.
  Product,          ///< Tiles of items against a matrix, with the results in registers.
  Gram,             ///< Tiles of a matrix, summed over the items.
  AddToTable,       ///< As AcrossFeatures, adding to the destination.
  Scan,
};

/// One value that a stage computes, and where it goes: to scratch as `stored`, or else to a goal.
struct Sink {
  Access from;
  View to;
  ir::Value stored;
  std::size_t goal = 0;
};

struct Stage {
  StageKind kind;
  Space space;
  std::vector<Sink> sinks;
  /// Instructions for one element of every sink, roughly.
  int work = 0;
  /// Whether it finds anything by edge id.
  bool uses_ids = false;
};

struct Stages {
  /// In the order of running.
  std::vector<Stage> stages;
  std::vector<ir::Value> stored;
  /// Values of up to this many elements are narrow, and are stored feature by feature.
  std::int64_t narrow = 0;
  /// Whether a stage that does not go row by row needs to know each edge's row.
  bool needs_rows = false;
};

struct StageOptions {
  /// Of the items. Other values are uniform, or on nodes and gathered.
  ir::Domain domain;
  /// Whose rows the items are in, if they are edges.
  ir::Map map;
  std::int64_t narrow = 0;
  /// Whether what is broadcast is stored however cheap it is, so that its users only multiply.
  bool stores_broadcasts = false;
  /// Whether one-element values go to memory from the stage that computes them across items. A map
  /// then reads and writes all its arrays in one loop, which keeps more of them on their way.
  bool writes_scalars = false;
};

/// `given` marks the values that are in memory already.
Stages cut_stages(const ir::Program& program, const ir::PerValue<bool>& given,
                  std::span<const Goal> goals, const StageOptions& options);

/// "accumulate [4, 16]: %7, %9".
std::string to_string(const Stage& stage);

}  // namespace tiga::kernel
