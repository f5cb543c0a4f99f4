// Facts about element types, shared by graphs, programs and kernels.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>

#include "tiga/dtype.h"

namespace tiga {

/// Bytes in memory. A Bool is one byte, zero for false.
std::int64_t size_of(DType dtype);
std::string_view name_of(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

constexpr bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }
constexpr bool is_float(DType dtype) { return dtype >= DType::F16; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }
constexpr bool is_signed(DType dtype) { return dtype != DType::Bool && dtype != DType::U8; }

/// The type in which values that are stored as `dtype` are computed with.
constexpr DType working_type(DType dtype) { return is_half(dtype) ? DType::F32 : dtype; }

}  // namespace tiga
