// Kernels as CUDA C++. A vector is a few scalars, which move together only to and from memory.
#pragma once

#include <string>

#include "kernel/kernel.h"

namespace tiga::cuda {

/// One `__global__` function for blocks of `threads`, which needs sources/prelude.cu before it.
/// Unlike the IR in general, it takes each vector in memory to be aligned to its size or to 16
/// bytes.
std::string print_cuda(const kernel::Kernel& kernel, std::string_view name, int threads,
                       int resident_threads);

}  // namespace tiga::cuda
