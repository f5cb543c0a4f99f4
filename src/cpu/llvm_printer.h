// Kernels as LLVM IR text. Text needs no LLVM to build against, and any LLVM from 15 on reads it.
#pragma once

#include <string>

#include "cpu/target.h"
#include "kernel/kernel.h"

namespace tiga::cpu {

inline constexpr const char* kKernelSymbol = "tiga_kernel";

/// A module with one C function, `kKernelSymbol`, that takes the kernel's parameters. It names no
/// processor: the toolchain supplies that.
std::string print_llvm(const kernel::Kernel& kernel, const Target& target);

}  // namespace tiga::cpu
