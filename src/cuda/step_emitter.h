// What every schedule of a step shares: the kernel's teams and scratch, its loop over works, and
// the node stages.
#pragma once

#include "cuda/frame.h"
#include "cuda/ports.h"
#include "cuda/schedule.h"
#include "cuda/sizes.h"

namespace tiga::cuda {

/// What a kernel keeps in scratch memory beside the rows' results and the node stages' values.
enum class EdgeScratch : std::uint8_t { None, Stages };

struct StepEmitter {
  /// With `fixed` sizes it has no node stages, and no room for them.
  StepEmitter(const ir::Program& its_program, const plan::Step& its_step, const Target& target,
              EdgeScratch on_edges, std::optional<Sizes> fixed = {});

  /// Finishes the kernel, in which each team runs `body` for its works.
  Schedule for_each_work(const std::function<void(Val work)>& body);
  /// Cuts `count` rows or nodes into tiles.
  void for_each_tile(Val first, Val count, const std::function<void(const Items&)>& body);
  /// Likewise, for a work of `Span` items.
  void for_each_tile(Val work, const std::function<void(const Items&)>& body);

  /// The outlets of the edges' goals that end rows. Their places are added to `known`.
  std::vector<Outlet> outlets_of(const Items& tile, std::map<ir::Value, Place>& known);
  /// Runs `body` with a frame for the part's goals. `outlets` has those that end rows already.
  void with_frame(const Part& part, const Items& block, std::vector<Outlet> outlets,
                  const std::function<void(Frame&)>& body);
  /// `degree` is how much of a work's span each node usually takes.
  void emit_nodes(const Items& tile, const std::map<ir::Value, Place>& known,
                  std::int64_t degree = 1);

  [[nodiscard]] DType id_type() const { return program.sets().relation(step.map).index_type; }
  /// Of the scratch for an edge's stored values and its row.
  [[nodiscard]] std::int64_t edge_bytes() const;

  const ir::Program& program;
  const plan::Step& step;
  StepGoals goals;
  Layout edge_layout, node_layout;
  Footprint footprint;
  Sizes sizes;
  Needs needs;
  Builder b;
  Ports ports;
  /// Which of its block's teams this thread is in, and its rank there.
  std::pair<Val, Val> seat;
  Team team;
  Val team_id;
  Arena scratch;
  /// The part of the scratch for the values that stages store.
  Val stored;
  Machine machine;
  std::map<ir::Value, Place> reads;

 private:
  [[nodiscard]] Footprint measure(EdgeScratch on_edges) const;
  Val find_scratch();
  [[nodiscard]] Place place_for(const Goal& goal, ir::Value value, const Items& block);
};

}  // namespace tiga::cuda
