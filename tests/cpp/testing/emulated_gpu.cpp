#include "testing/emulated_gpu.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "graph/index_array.h"
#include "support/arithmetic.h"
#include "testing/guarded_buffer.h"

namespace tiga::testing {

std::shared_ptr<const cuda::Device> emulated_gpu() {
  static const auto device =
      std::make_shared<cuda::Device>(CUDA_EMULATOR, cuda::Nvrtc(CUDA_EMULATOR), 0, std::nullopt);
  return device;
}

void reverse_gpu_order() {
  int* (*const find)(const char*) = emulated_gpu()->context().driver().library["emulator_switch"];
  *find("backwards") ^= 1;
}

cuda::Memory EmulatedHost::allocate(std::int64_t bytes) {
  const auto buffer = std::make_shared<GuardedBuffer>(round_up(bytes, cuda::kVectorBytes));
  std::memset(buffer->data(), 0x7b, buffer->size());
  return {buffer, buffer->data()};
}

cuda::Indices EmulatedHost::sorted_order(const cuda::Indices& keys) {
  const IndexSpan ids(keys.data, keys.size, keys.dtype);
  std::vector<std::int64_t> order(keys.size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t position) { return ids[position]; });
  return upload(order);
}

void EmulatedHost::prefix_sum(const cuda::Indices& counts) {
  auto* first = static_cast<std::int64_t*>(counts.data);
  std::partial_sum(first, first + counts.size, first);
}

cuda::Indices EmulatedHost::upload(std::span<const std::int64_t> ids) {
  const cuda::Memory memory = allocate(static_cast<std::int64_t>(ids.size_bytes()));
  std::ranges::copy(ids, static_cast<std::int64_t*>(memory.get()));
  return {memory.get(), std::ssize(ids), DType::I64, memory};
}

}  // namespace tiga::testing
