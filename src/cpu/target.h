// What a schedule needs to know about a processor.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "support/dtype.h"

namespace tiga::cpu {

inline constexpr std::int64_t kCacheLine = 64;

/// The one intrinsic: of (x, n, mask), x 2^n where the mask is set and 0 elsewhere.
inline constexpr const char* kScale = "scale";
inline constexpr int kScaledBytes = 64;

/// Any description gives right answers on any host; the host's own gives them fastest.
struct Target {
  int vector_bytes = 16;
  /// How many vector registers there are.
  int registers = 16;
  /// Whether Fma rounds once. Only to be set for a host that has the instruction.
  bool fma = false;
  /// Whether instructions convert between F16 and F32. Likewise only for a host that has them.
  bool converts_f16 = false;
  /// Whether there is an instruction for `kScale`, on vectors of `kScaledBytes`. Likewise.
  bool scales = false;
  /// Whether the first-level cache can await enough lines to cover the latency of memory.
  bool awaits_many_lines = false;

  /// Narrower types count as 4 bytes, so that they line up with float32.
  [[nodiscard]] int lanes(DType dtype) const {
    return vector_bytes / static_cast<int>(std::max<std::int64_t>(size_of(dtype), 4));
  }

  auto operator<=>(const Target&) const = default;
};

/// The target that has LLVM's `features`, such as "+avx2,+fma,-avx512f".
Target target_from_features(std::string_view features);

}  // namespace tiga::cpu
