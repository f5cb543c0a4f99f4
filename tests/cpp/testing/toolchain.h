// The compiler and the targets of the tests' kernels.
#pragma once

#include "api/system_toolchain.h"

namespace tiga::testing {

using api::host_target;
using api::system_toolchain;

/// The host's target, but with vectors of `vector_bytes`.
inline cpu::Target target_of_width(int vector_bytes) {
  cpu::Target target = host_target();
  target.vector_bytes = vector_bytes;
  return target;
}

}  // namespace tiga::testing
