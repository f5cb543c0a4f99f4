// What work on a GPU borrows from whoever asks for it. Tiga owns no stream and no device memory.
#pragma once

#include <cstdint>
#include <memory>

#include "cuda/driver.h"
#include "support/dtype.h"

namespace tiga::cuda {

/// Device memory. It may be dropped while work on the host's stream still uses it.
using Memory = std::shared_ptr<void>;

/// I32 or I64 indices in device memory.
struct Indices {
  void* data = nullptr;
  std::int64_t size = 0;
  DType dtype = DType::I64;
  /// Null where the caller keeps the memory.
  Memory owner;
};

/// Everything is queued on `stream()`, and nothing waits for it.
class Host {
 public:
  Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host() = default;

  virtual Handle stream() = 0;
  /// Aligned to 16 bytes at least.
  virtual Memory allocate(std::int64_t bytes) = 0;

  /// The positions of the keys in the order of a stable sort, as I64. Here and below, the indices
  /// begin at memory from `allocate`.
  virtual Indices sorted_order(const Indices& keys) = 0;
  /// Replaces each I64 by the sum of those up to and including it.
  virtual void prefix_sum(const Indices& counts) = 0;
};

}  // namespace tiga::cuda
