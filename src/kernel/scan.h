// What a scan's step is on any target: the body's own stages, for one edge.
#pragma once

#include "kernel/frame.h"

namespace tiga::kernel {

/// Binds the inputs of `body`, a frame for the body of `scan`, and cuts its stages. The inputs are
/// the `states` so far, and then the scan's other operands at `slot` of the `outer` block.
Stages enter_scan(Frame& body, const Frame& outer, ir::Value scan, std::span<const Place> states,
                  Val slot);

}  // namespace tiga::kernel
