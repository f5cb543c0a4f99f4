// Rounding of non-negative counts.
#pragma once

#include <cstdint>

namespace tiga {

constexpr std::int64_t ceil_div(std::int64_t count, std::int64_t unit) {
  return (count + unit - 1) / unit;
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t unit) {
  return ceil_div(count, unit) * unit;
}

}  // namespace tiga
