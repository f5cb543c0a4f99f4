// Element types.
#pragma once

#include <cstdint>

namespace tiga {

/// F16 and BF16 are only for storage: they are moved and cast, and nothing is computed in them.
enum class DType : std::uint8_t { Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64 };

}  // namespace tiga
