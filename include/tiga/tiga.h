// Tiga compiles message passing on graphs, and its gradients, into fused kernels for the CPU.
// This is the header to include.
#pragma once

#include "tiga/array.h"
#include "tiga/error.h"
#include "tiga/graph.h"
#include "tiga/kernel.h"
#include "tiga/reducer.h"
#include "tiga/value.h"

namespace tiga {

// Symbols carry the interface's version, and users leave it out: `tiga::Graph`.
using namespace v1;

}  // namespace tiga
