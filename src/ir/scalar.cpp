#include "ir/scalar.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <ostream>

#include "support/error.h"

namespace tiga::ir {
namespace {

/// The nearest number of a binary floating-point format.
double rounded(double value, int mantissa_bits, int highest_exponent) {
  if (!std::isfinite(value) || value == 0) return value;
  const int last_place = std::max(std::ilogb(value), 1 - highest_exponent) - mantissa_bits;
  const double nearest = std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
  const bool overflows = std::abs(nearest) >= std::ldexp(2, highest_exponent);
  return overflows ? value * std::numeric_limits<double>::infinity() : nearest;
}

}  // namespace

Scalar Scalar::lowest(DType dtype) {
  if (is_float(dtype)) return real(-std::numeric_limits<double>::infinity());
  return integer(is_signed(dtype) ? -highest(dtype).as_integer() - 1 : 0);
}

Scalar Scalar::highest(DType dtype) {
  if (is_float(dtype)) return real(std::numeric_limits<double>::infinity());
  if (dtype == DType::Bool) return integer(1);
  const std::int64_t magnitude_bits = (8 * size_of(dtype)) - (is_signed(dtype) ? 1 : 0);
  return integer(static_cast<std::int64_t>((std::uint64_t{1} << magnitude_bits) - 1));
}

double Scalar::as_real() const {
  return real_ ? std::bit_cast<double>(bits_) : static_cast<double>(bits_);
}

std::int64_t Scalar::as_integer() const {
  if (!real_) return bits_;
  const double value = as_real();
  return std::abs(value) < 0x1p63 ? static_cast<std::int64_t>(value)
                                  : std::numeric_limits<std::int64_t>::min();
}

Scalar Scalar::to(DType dtype) const {
  switch (dtype) {
    case DType::Bool: return integer(as_real() != 0 ? 1 : 0);
    case DType::U8: return integer(static_cast<std::uint8_t>(as_integer()));
    case DType::I8: return integer(static_cast<std::int8_t>(as_integer()));
    case DType::I16: return integer(static_cast<std::int16_t>(as_integer()));
    case DType::I32: return integer(static_cast<std::int32_t>(as_integer()));
    case DType::I64: return integer(as_integer());
    case DType::F16: return real(rounded(to(DType::F32).as_real(), 10, 15));
    case DType::BF16: return real(rounded(to(DType::F32).as_real(), 7, 127));
    case DType::F32: return real(static_cast<float>(as_real()));
    case DType::F64: return real(as_real());
  }
  bug("unknown dtype");
}

std::ostream& operator<<(std::ostream& out, Scalar scalar) {
  if (!scalar.is_real()) return out << scalar.as_integer();
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), scalar.as_real()).ptr;
  return out << std::string_view(digits.data(), end);
}

}  // namespace tiga::ir
