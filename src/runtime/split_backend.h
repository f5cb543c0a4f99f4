// Runs another back end's kernels on a SplitGraph, a half at a time, and exchanges its halos.
#pragma once

#include "runtime/backend.h"

namespace tiga::runtime {

std::shared_ptr<const Backend> make_split_backend(std::shared_ptr<const Backend> device);

}  // namespace tiga::runtime
