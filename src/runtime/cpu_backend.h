// Plans on the CPU: a kernel for each step, compiled from LLVM IR and run on the host's threads.
#pragma once

#include "cache/kernel_cache.h"
#include "cpu/target.h"
#include "runtime/backend.h"

namespace tiga::runtime {

std::shared_ptr<const Backend> make_cpu_backend(std::shared_ptr<cache::KernelCache> cache,
                                                const cpu::Target& target);

}  // namespace tiga::runtime
