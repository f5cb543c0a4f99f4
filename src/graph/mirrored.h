// Indices in the CPU's memory, with a place for the copy that a device makes of them on first need.
#pragma once

#include <memory>

#include "support/lazy.h"

namespace tiga {

/// Only the back end that fills it knows what it holds.
using Mirror = Lazy<std::shared_ptr<const void>>;

template <typename Original>
struct Mirrored {
  Original original;
  std::shared_ptr<const Mirror> mirror = std::make_shared<const Mirror>();
};

}  // namespace tiga
