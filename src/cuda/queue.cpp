#include "cuda/queue.h"

#include <algorithm>

#include "support/arithmetic.h"
#include "support/error.h"

namespace tiga::cuda {

Indices Queue::indices(std::int64_t size, DType dtype) const {
  Memory memory = host_.allocate((size + 1) * size_of(dtype));
  return {memory.get(), size, dtype, std::move(memory)};
}

void Queue::launch(Handle function, const Grid& grid, std::span<void*> arguments) const {
  if (grid.blocks == 0) return;
  driver().check(driver().launch(function, grid.blocks, 1, 1, grid.threads, 1, 1, grid.shared_bytes,
                                 stream_, arguments.data(), nullptr),
                 "to launch a kernel");
}

Grid Queue::grid_for(std::int64_t count) const {
  constexpr std::int64_t kBlocksPerMultiprocessor = 32;
  return {std::min(ceil_div(count, Grid{}.threads),
                   kBlocksPerMultiprocessor * device_->multiprocessors())};
}

void Queue::fill(const void* data, unsigned char byte, std::int64_t bytes) const {
  if (bytes > 0) driver().check(driver().fill(data, byte, bytes, stream_), "to clear memory");
}

void Queue::copy(void* to, const void* from, std::int64_t bytes) const {
  if (bytes > 0) driver().check(driver().copy(to, from, bytes, stream_), "to copy memory");
}

void Queue::refuse_capture(std::string_view why) const {
  int status = 0;
  driver().check(driver().is_capturing(stream_, &status), "to inspect the stream");
  if (status != 0)
    fail(ErrorKind::Unsupported, "this call cannot be captured in a CUDA graph, since ", why);
}

void Queue::wait(std::string_view why) const {
  refuse_capture(why);
  driver().check(driver().synchronise(stream_), "to run a kernel");
}

void Queue::fetch(void* to, const void* from, std::size_t bytes, std::string_view why) const {
  refuse_capture(why);
  driver().check(driver().copy_to_host(to, from, bytes, stream_), "to run a kernel");
  wait(why);
}

}  // namespace tiga::cuda
