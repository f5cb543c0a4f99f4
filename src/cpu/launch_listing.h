// Runs the kernel of a stored graph on a stencil. Each thread lists one chunk of rows just before
// the kernel reads it, so the list never leaves the cache and no thread waits for another's.
#pragma once

#include "cpu/launch.h"
#include "graph/windows.h"

namespace tiga::cpu {

/// `launch` has no rows yet, and neither scans nor scatters. `offsets` is the slot of
/// `edge.offset`.
void launch_listing(const ImplicitGraph& graph, Side rows, const Extras& extras,
                    std::size_t offsets, Launch launch, const Workers& workers);

}  // namespace tiga::cpu
