// A schedule may compute whatever it might need; this drops what it did not.
#pragma once

#include "kernel/kernel.h"

namespace tiga::kernel {

/// Removes the instructions, carried values, loops and branches on which no store or prefetch
/// depends. Loops are taken to end. Linear in the size of the kernel.
void remove_dead_code(Kernel& kernel);

}  // namespace tiga::kernel
