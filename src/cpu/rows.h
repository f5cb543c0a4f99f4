// The rows of a block of edges, one after another.
#pragma once

#include "kernel/items.h"

namespace tiga::cpu {

void for_each_segment(const kernel::Items& block,
                      const std::function<void(const kernel::Segment&)>& body);

/// The same, but four rows in a row go to `together` if each begins here and has at most `longest`
/// edges. The loop over one row's vectors, and its ending, cost more than a short row's work.
void for_each_segment(const kernel::Items& block, int longest,
                      const std::function<void(std::span<const kernel::Segment>)>& together,
                      const std::function<void(const kernel::Segment&)>& alone);

/// Fills `block.rows`. Like the neighbours, they can then be read for a vector past the block's
/// end.
void list_rows(const kernel::Items& block, int lanes);

}  // namespace tiga::cpu
