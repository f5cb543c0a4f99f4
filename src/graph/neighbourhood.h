// The usual offsets of a stencil, in any number of dimensions.
#pragma once

#include <cstdint>
#include <vector>

namespace tiga {

struct Neighbourhood {
  /// Whether each step is within the radius, or their absolute values sum to at most that.
  bool is_moore = false;
  std::int64_t radius = 1;
  bool include_center = true;
};

/// In lexicographic order. Fails at once past `kMaxGridAxes` or `kMaxTaps`.
std::vector<std::vector<std::int64_t>> offsets_of(const Neighbourhood& around, std::int64_t axes);

}  // namespace tiga
