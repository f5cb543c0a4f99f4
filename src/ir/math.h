// The elementwise functions, shared by programs and kernels: one table of names, typing and
// meaning.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/scalar.h"

namespace tiga::ir {

// clang-format off
enum class Math : std::uint8_t {
  Neg, Abs,
  Not,                        ///< Bitwise, and so logical on bool. And, Or and Xor likewise.
  Floor, Ceil, Trunc,
  Round,                      ///< Halves go to the even neighbour.
  Sqrt, Exp, Expm1, Log, Log1p, Tanh, Sigmoid, Erf, Sin, Cos,
  Add, Sub, Mul,
  Div, Rem,                   ///< As C's `/` and `%` or fmod. An integer over 0 gives 0 for both.
  Pow, Atan2,
  Max, Min,                   ///< NaN if either operand is.
  And, Or, Xor,
  ShiftLeft, ShiftRight,      ///< Arithmetic. A count out of range shifts every bit out.
  Equal, NotEqual, Less, LessEqual,
  Select,                     ///< (condition, if true, if false)
  Fma,                        ///< a * b + c, rounded once where the target can.
};
// clang-format on

/// The element types that a function takes. Its operands agree, but for Select's condition.
enum class Accepts : std::uint8_t { Any, Numbers, Floats, Integers, Bits };

struct MathInfo {
  Math math;
  std::string_view name;
  int arity;
  Accepts accepts;
  /// Rough price in vector instructions, for the cost rules.
  int cost = 1;
  bool commutative = false;
  bool compares = false;
};

std::span<const MathInfo> all_math();
const MathInfo& info(Math math);

/// The result's element type. Throws a type error if the operands do not suit the function.
DType result_type(Math math, std::span<const DType> operands);

/// The meaning of a function on operands of `dtype`. Floats are computed in float64.
Scalar evaluate(Math math, DType dtype, std::span<const Scalar> operands);

}  // namespace tiga::ir
