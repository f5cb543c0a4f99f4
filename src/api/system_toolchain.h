// The system's LLVM, 15 or later, as a toolchain: a C++ program has no Python to lend it llvmlite.
#pragma once

#include <memory>

#include "cache/toolchain.h"
#include "cpu/target.h"

namespace tiga::api {

/// Compiles for this machine's processor. Source that LLVM rejects is an internal error.
std::shared_ptr<cache::Toolchain> system_toolchain();

cpu::Target host_target();

}  // namespace tiga::api
