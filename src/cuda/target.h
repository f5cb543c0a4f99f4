// What a schedule needs to know about a GPU.
#pragma once

#include <cstdint>

namespace tiga::cuda {

inline constexpr int kWarp = 32;
/// The widest load or store. Every array is aligned to it, or to as much of it as divides an item.
inline constexpr std::int64_t kVectorBytes = 16;

struct Target {
  /// The most shared memory that a block may have.
  std::int64_t shared_bytes = std::int64_t{48} << 10;
  /// Whether float32 products may round their factors to TF32, and so run on tensor cores.
  bool tensor_cores = false;
  /// For the partial results of all pairs. With more than this, their rows go in passes.
  std::int64_t record_bytes = std::int64_t{256} << 20;
};

}  // namespace tiga::cuda
