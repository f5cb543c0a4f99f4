#include "cuda/expressions.h"

#include <array>
#include <bit>
#include <cmath>

#include "support/text.h"

namespace tiga::cuda {
namespace {

using ir::Math;

/// By dtype.
constexpr std::array kTypeNames{"bool", "u8",  "i8",   "i16", "i32",
                                "i64",  "f16", "bf16", "f32", "f64"};

std::string name_of_type(DType dtype) { return kTypeNames.at(static_cast<std::size_t>(dtype)); }

/// The operator that means the same in C++, if there is one. Signed integers would not wrap.
std::string_view operator_for(Math math, DType dtype) {
  using enum Math;
  switch (math) {
    case Equal: return "==";
    case NotEqual: return "!=";
    case Less: return "<";
    case LessEqual: return "<=";
    case And: return "&";
    case Or: return "|";
    case Xor: return "^";
    case Not: return dtype == DType::Bool ? "!" : "~";
    case Add: return is_float(dtype) ? "+" : "";
    case Neg:
    case Sub: return is_float(dtype) ? "-" : "";
    case Mul: return is_float(dtype) ? "*" : "";
    case Div: return is_float(dtype) ? "/" : "";
    default: return "";
  }
}

/// One of C's maths library, or else the prelude's of the function's own name.
std::string function_for(Math math, DType dtype) {
  using enum Math;
  const std::string_view name = ir::info(math).name;
  if (!is_float(dtype) || math == Max || math == Min || math == Sigmoid) {
    return cat("tiga::", name, '<', name_of_type(dtype), '>');
  }
  const std::string_view suffix = dtype == DType::F32 ? "f" : "";
  switch (math) {
    case Abs: return cat("fabs", suffix);
    case Round: return cat("rint", suffix);
    case Rem: return cat("fmod", suffix);
    default: return cat(name, suffix);
  }
}

}  // namespace

std::string type_name(kernel::Type type) {
  if (type.pointer) return "Address";
  if (type.lanes == 1) return name_of_type(type.dtype);
  return cat("Vector<", name_of_type(type.dtype), ", ", type.lanes, '>');
}

std::string literal(ir::Scalar scalar, DType dtype) {
  if (is_half(dtype)) return cast_expression(DType::F32, dtype, literal(scalar, DType::F32));
  if (dtype == DType::Bool) return scalar.as_integer() != 0 ? "true" : "false";
  if (!is_float(dtype)) {
    const std::int64_t number = scalar.as_integer();
    if (number == ir::Scalar::lowest(DType::I64).as_integer()) return "i64(1ULL << 63)";
    return dtype == DType::I32 && number >= 0 ? cat(number)
                                              : cat(name_of_type(dtype), '(', number, ')');
  }
  if (!std::isfinite(scalar.as_real())) {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(scalar.as_real()));
    return cat(name_of_type(dtype), "(bit_cast<f32>(0x", std::hex, bits, "U))");
  }
  // The shortest digits that give this float64, of which a float32 is an exact one.
  std::string digits = cat(scalar);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return cat(name_of_type(dtype), '(', digits, ')');
}

std::string math_expression(Math math, DType dtype, std::span<const std::string> operands) {
  if (math == Math::Select) return cat(operands[0], " ? ", operands[1], " : ", operands[2]);
  const std::string_view symbol = operator_for(math, dtype);
  if (symbol.empty()) return cat(function_for(math, dtype), '(', join(operands), ')');
  return operands.size() == 1 ? cat(symbol, operands[0])
                              : cat(operands[0], ' ', symbol, ' ', operands[1]);
}

std::string cast_expression(DType from, DType to, const std::string& operand) {
  if (from == to) return operand;
  if (is_half(from)) return cast_expression(DType::F32, to, cat("widen(", operand, ')'));
  if (is_half(to))
    return cat("to_", name_of_type(to), '(', cast_expression(from, DType::F32, operand), ')');
  if (to == DType::Bool) return cat(operand, " != 0");
  const bool wraps = is_float(from) && is_integer(to) && size_of(to) < size_of(DType::I32);
  return cat(name_of_type(to), '(', wraps ? cast_expression(from, DType::I64, operand) : operand,
             ')');
}

}  // namespace tiga::cuda
