// The loops of each kind of stage.
#pragma once

#include "cuda/frame.h"

namespace tiga::cuda {

/// Edges a row, for sizing lane groups. Programs are compiled for no graph in particular.
inline constexpr std::int64_t kUsualDegree = 16;

/// Emits every stage, in order, for the frame's block. The team waits after each.
void emit_stages(const Frame& frame, const Stages& stages);

void emit_fold(const Frame& frame, const Stage& stage);
void emit_accumulate(const Frame& frame, const Stage& stage);
void emit_product(const Frame& frame, ir::Value product);
void emit_gram(const Frame& frame, std::size_t goal);
void emit_scan(const Frame& frame, ir::Value scan);

/// Merges the results of the pieces [first, end) into `into`, which has fixed places.
void emit_merge(const Frame& frame, const Goal& goal, const Outlet& into, Val first, Val end,
                const std::function<Outlet(Val piece)>& record);

/// How many turns of `stage` to have under way at once, with vectors of `lanes`, up to `turns`.
int unroll_of(const Stage& stage, int lanes, std::int64_t turns);

/// A power of two from 1 to `most`: how many threads to put on each of `jobs` to fill the team.
int threads_for(const Team& team, std::int64_t jobs, std::int64_t most);

}  // namespace tiga::cuda
