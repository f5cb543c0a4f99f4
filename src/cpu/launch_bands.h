// Cuts an implicit graph's rows into the work of a kernel that goes by bands.
#pragma once

#include "cpu/launch.h"
#include "graph/windows.h"

namespace tiga::cpu {

class Bands {
 public:
  Bands(const ImplicitGraph& graph, Side rows, const Extras& extras);

  /// Whether they beat listing the edges, for a step of this cost.
  [[nodiscard]] bool pay(ir::Cost cost) const;

  /// `launch` has no rows yet.
  void launch(Launch launch, const Workers& workers) const;

 private:
  void cut_ranges(std::int64_t rows);
  void call_runs(const Chunk& chunk, FunctionRef<void(const Work&)> call) const;

  Rule<std::int64_t> rule_;
  Extras extras_;
  std::vector<Chunk> chunks_;
  bool fill_lanes_ = true;
};

}  // namespace tiga::cpu
