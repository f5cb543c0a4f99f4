// Plans on a GPU: one module with a kernel for each step, queued on the host's stream.
#pragma once

#include "cuda/device.h"
#include "runtime/backend.h"

namespace tiga::runtime {

/// Its calls need graphs on the same device, and a host that has a `cuda()`.
std::shared_ptr<const Backend> make_cuda_backend(std::shared_ptr<const cuda::Device> device,
                                                 const cuda::Target& target);

}  // namespace tiga::runtime
