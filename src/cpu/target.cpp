#include "cpu/target.h"

#include "support/text.h"

namespace tiga::cpu {

Target target_from_features(std::string_view features) {
  const std::string list = cat(',', features, ',');
  const auto has = [&](std::string_view feature) {
    return list.find(cat(",+", feature, ',')) != std::string::npos;
  };
  Target target{
      .fma = has("fma"), .converts_f16 = has("f16c") || has("fp-armv8"), .scales = has("avx512f")};
  if (has("avx2")) target.vector_bytes = 32;
  if (has("avx512f")) target.vector_bytes = 64;
  if (has("avx512f") || has("neon")) {
    target.registers = 32;
    target.fma = true;
  }
  // An older LLVM cannot name Zen 5. Only AMD has SSE4a, and Zen 5 is its first with VP2INTERSECT.
  target.awaits_many_lines = has("sse4a") && has("avx512vp2intersect");
  return target;
}

}  // namespace tiga::cpu
