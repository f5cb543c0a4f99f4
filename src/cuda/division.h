// How a few threads divide the features of an edge, so that all of its values stay in registers.
//
// Each of the *heads* takes one slice of every value, and needs nothing of the others. The *parts*
// of a head are neighbouring lanes, which take its vectors in turn and finish a fold by shuffles.
// These two are the axes of the space that views move in; the rest of an item is unrolled. What
// does not divide is computed by every thread that needs it.
#pragma once

#include "cuda/team.h"
#include "kernel/goals.h"

namespace tiga::cuda {

/// Threads in a block that shares its neighbours. Several are resident, so that some
/// compute while others wait for their next tile.
inline constexpr int kBandThreads = 128;

struct Division {
  /// One thread's elements of an item: `lanes` consecutive ones from each view.
  struct Share {
    std::vector<View> views;
    int lanes = 1;
  };

  std::int64_t heads = 1;
  int parts = 1;
  /// That each thread takes at once.
  int rows = 1;
  /// Instructions for an edge in one thread, roughly.
  std::int64_t work = 0;
  /// What a thread reads of its own rows and of uniform values, each with its gather or none.
  std::vector<std::pair<Access, ir::Value>> held;
  /// For each array of the neighbours, the elements that a head reads: its slice, or the whole
  /// item.
  std::map<ir::Value, std::int64_t> staged;

  [[nodiscard]] Space space() const { return {heads, parts}; }
  [[nodiscard]] Share share_of(std::int64_t size) const;
  /// One part's terms of a fold; none if it must take them all.
  [[nodiscard]] std::vector<Access> part_of(const std::vector<Access>& terms) const;
  /// Of one neighbour.
  [[nodiscard]] std::int64_t staged_bytes(const ir::Program& program) const;
};

/// "heads 8, parts 4, rows a thread 2".
std::string to_string(const Division& division);

/// The cheapest division that fits the registers, if the step traverses an implicit graph and there
/// is one.
std::optional<Division> divide_features(const ir::Program& program, const plan::Step& step);

}  // namespace tiga::cuda
