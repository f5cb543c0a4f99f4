// The rows of a block of edges, one after another.
#pragma once

#include "kernel/items.h"

namespace tiga::cpu {

void for_each_segment(const kernel::Items& block,
                      const std::function<void(const kernel::Segment&)>& body);

/// Fills `block.rows`. Like the neighbours, they can then be read for a vector past the block's
/// end.
void list_rows(const kernel::Items& block, int lanes);

}  // namespace tiga::cpu
