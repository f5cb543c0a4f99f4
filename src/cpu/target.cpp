#include "cpu/target.h"

#include "support/text.h"

namespace tiga::cpu {

Target target_from_features(std::string_view features) {
  const std::string list = cat(',', features, ',');
  const auto has = [&](std::string_view feature) {
    return list.find(cat(",+", feature, ',')) != std::string::npos;
  };
  if (has("avx512f")) return {.vector_bytes = 64, .registers = 32, .fma = true};
  if (has("avx2")) return {.vector_bytes = 32, .registers = 16, .fma = has("fma")};
  if (has("neon")) return {.vector_bytes = 16, .registers = 32, .fma = true};
  return {.vector_bytes = 16, .registers = 16, .fma = has("fma")};
}

}  // namespace tiga::cpu
