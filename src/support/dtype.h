// Element types, shared by graphs, programs and kernels.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>

namespace tiga {

enum class DType : std::uint8_t { Bool, U8, I8, I16, I32, I64, F32, F64 };

/// Bytes in memory. A Bool is one byte, zero for false.
std::int64_t size_of(DType dtype);
std::string_view name_of(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

constexpr bool is_float(DType dtype) { return dtype == DType::F32 || dtype == DType::F64; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }
constexpr bool is_signed(DType dtype) { return dtype != DType::Bool && dtype != DType::U8; }

}  // namespace tiga
