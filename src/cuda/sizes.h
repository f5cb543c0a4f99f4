// Which team takes a step, and how much at a time, so that what passes between its stages fits in
// shared memory.
#pragma once

#include "cuda/scratch.h"
#include "cuda/target.h"
#include "kernel/goals.h"

namespace tiga::cuda {

struct Sizes {
  /// Threads: a warp, or a whole block.
  int team = kWarp;
  /// The most rows and edges that a work should have.
  std::int64_t span = 0;
  /// Rows in a tile, and edges in a block.
  std::int64_t tile = 0, block = 0;
  /// Otherwise scratch is in device memory.
  bool in_shared = true;
};

/// The scratch that one item takes.
struct Footprint {
  /// An edge's and a node's stored values use the same memory in turn.
  std::int64_t edge = 0, node = 0;
  /// The results of a row that have no array.
  std::int64_t row = 0;

  [[nodiscard]] std::int64_t stored_bytes(const Sizes& sizes) const {
    return std::max(edge * (sizes.block + kRoomUnit), node * (sizes.tile + kRoomUnit));
  }
};

Sizes choose_sizes(const plan::Step& step, const kernel::StepGoals& goals,
                   const Footprint& footprint, const Target& target);

}  // namespace tiga::cuda
