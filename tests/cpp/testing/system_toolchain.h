// The system's LLVM, 15 or later, as a toolchain: C++ tests have no Python to lend them llvmlite.
#pragma once

#include <memory>

#include "cache/toolchain.h"
#include "cpu/target.h"

namespace tiga::testing {

/// Compiles for this machine's processor. Source that LLVM rejects is an internal error.
std::shared_ptr<cache::Toolchain> system_toolchain();

cpu::Target host_target();
/// The same, but with vectors of `vector_bytes`.
cpu::Target target_of_width(int vector_bytes);

}  // namespace tiga::testing
