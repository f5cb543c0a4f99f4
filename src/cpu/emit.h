// The loops of each kind of stage.
#pragma once

#include "cpu/frame.h"

namespace tiga::cpu {

/// Every tile's height divides this, so blocks of a multiple of it leave no tile half used.
inline constexpr std::int64_t kTileUnit = 48;

/// Emits every stage, in order, for the frame's block.
void emit_stages(Frame& frame, const Stages& stages);

void emit_accumulate(Frame& frame, const Stage& stage);
void emit_accumulate_along(const Frame& frame, const Stage& stage);
/// The same two for a frame that has no rows.
void emit_update(Frame& frame, const Stage& stage);
void emit_update_along(const Frame& frame, const Stage& stage);

void emit_product(const Frame& frame, ir::Value product);
void emit_gram(const Frame& frame, std::size_t goal);
void emit_scan(const Frame& frame, ir::Value scan);

/// Merges the partial results in `from`, of later edges, into `into`. Both are fixed places.
void emit_merge(const Machine& machine, const Goal& goal, const Outlet& from, const Outlet& into);

/// What becomes of a sink's vector at one point of the item in one slot.
using PutSink = std::function<void(const Sink&, Evaluator&, Val slot, const Point&)>;
/// The loops of a stage across features, which `prefetches` the rows that it reads at random.
void emit_by_item(Frame& frame, const Stage& stage, bool prefetches, const PutSink& put);

/// Vectors in a strip of `stage`, where each holds `registers` registers throughout.
int unroll_of(const Machine& machine, const Stage& stage, int registers);
/// Strips of that size over all of the stage's space.
Strips strips_for(const Machine& machine, const Stage& stage, int registers);

}  // namespace tiga::cpu
