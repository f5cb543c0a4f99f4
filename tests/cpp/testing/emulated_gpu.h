// A GPU that tests/emulator plays on the CPU.
#pragma once

#include "cuda/queue.h"

namespace tiga::testing {

/// The one that all tests share.
std::shared_ptr<const cuda::Device> emulated_gpu();

/// From now on it runs blocks, warps and lanes in the other order.
void reverse_gpu_order();

/// Its memory is poisoned, and ends at a guard page.
class EmulatedHost final : public cuda::Host {
 public:
  cuda::Handle stream() override { return nullptr; }
  cuda::Memory allocate(std::int64_t bytes) override;
  cuda::Indices sorted_order(const cuda::Indices& keys) override;
  void prefix_sum(const cuda::Indices& counts) override;

  cuda::Indices upload(std::span<const std::int64_t> ids);
};

}  // namespace tiga::testing
