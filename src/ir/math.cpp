#include "ir/math.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/error.h"

namespace tiga::ir {
namespace {

using enum Math;
using enum Accepts;

constexpr bool kCommutes = true;
constexpr bool kCompares = true;

constexpr auto kMathTable = std::to_array<MathInfo>({
    {Neg, "neg", 1, Numbers},
    {Abs, "abs", 1, Numbers},
    {Not, "not", 1, Bits},
    {Floor, "floor", 1, Floats},
    {Ceil, "ceil", 1, Floats},
    {Trunc, "trunc", 1, Floats},
    {Round, "round", 1, Floats},
    {Sqrt, "sqrt", 1, Floats, 8},
    {Exp, "exp", 1, Floats, 14},
    {Expm1, "expm1", 1, Floats, 18},
    {Log, "log", 1, Floats, 24},
    {Log1p, "log1p", 1, Floats, 30},
    {Tanh, "tanh", 1, Floats, 20},
    {Sigmoid, "sigmoid", 1, Floats, 20},
    {Erf, "erf", 1, Floats, 24},
    {Sin, "sin", 1, Floats, 24},
    {Cos, "cos", 1, Floats, 24},
    {Add, "add", 2, Numbers, 1, kCommutes},
    {Sub, "sub", 2, Numbers},
    {Mul, "mul", 2, Numbers, 1, kCommutes},
    {Div, "div", 2, Numbers, 6},
    {Rem, "rem", 2, Numbers, 40},
    {Pow, "pow", 2, Floats, 60},
    {Atan2, "atan2", 2, Floats, 36},
    {Max, "max", 2, Any, 2},
    {Min, "min", 2, Any, 2},
    {And, "and", 2, Bits, 1, kCommutes},
    {Or, "or", 2, Bits, 1, kCommutes},
    {Xor, "xor", 2, Bits, 1, kCommutes},
    {ShiftLeft, "shift_left", 2, Integers},
    {ShiftRight, "shift_right", 2, Integers},
    {Equal, "equal", 2, Any, 1, kCommutes, kCompares},
    {NotEqual, "not_equal", 2, Any, 1, kCommutes, kCompares},
    {Less, "less", 2, Any, 1, !kCommutes, kCompares},
    {LessEqual, "less_equal", 2, Any, 1, !kCommutes, kCompares},
    {Select, "select", 3, Any},
    {Fma, "fma", 3, Floats},
});

static_assert(std::ranges::is_sorted(kMathTable, {}, &MathInfo::math) &&
              kMathTable.size() == static_cast<std::size_t>(Fma) + 1);

bool admits(Accepts accepts, DType dtype) {
  if (is_half(dtype)) return false;
  switch (accepts) {
    case Any: return true;
    case Numbers: return dtype != DType::Bool;
    case Floats: return is_float(dtype);
    case Integers: return is_integer(dtype);
    case Bits: return !is_float(dtype);
  }
  bug("unknown class of types");
}

template <typename Number>
bool compare(Math math, Number a, Number b) {
  switch (math) {
    case Equal: return a == b;
    case NotEqual: return a != b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    default: bug("not a comparison");
  }
}

double on_reals(Math math, double a, double b, double c) {
  switch (math) {
    case Neg: return -a;
    case Abs: return std::abs(a);
    case Floor: return std::floor(a);
    case Ceil: return std::ceil(a);
    case Trunc: return std::trunc(a);
    case Round: return std::nearbyint(a);
    case Sqrt: return std::sqrt(a);
    case Exp: return std::exp(a);
    case Expm1: return std::expm1(a);
    case Log: return std::log(a);
    case Log1p: return std::log1p(a);
    case Tanh: return std::tanh(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Erf: return std::erf(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Rem: return std::fmod(a, b);
    case Pow: return std::pow(a, b);
    case Atan2: return std::atan2(a, b);
    case Max: return std::isnan(b) ? b : std::max(a, b);
    case Min: return std::isnan(b) ? b : std::min(a, b);
    case Fma: return std::fma(a, b, c);
    default: bug("not a function of floats");
  }
}

std::int64_t on_integers(Math math, DType dtype, std::int64_t a, std::int64_t b) {
  const auto wrap = [](std::uint64_t bits) { return static_cast<std::int64_t>(bits); };
  const auto ua = static_cast<std::uint64_t>(a);
  const auto ub = static_cast<std::uint64_t>(b);
  const bool shifts_out = b < 0 || b >= 8 * size_of(dtype);
  switch (math) {
    case Neg: return wrap(-ua);
    case Abs: return a < 0 ? wrap(-ua) : a;
    case Not: return dtype == DType::Bool ? 1 - a : ~a;
    case Add: return wrap(ua + ub);
    case Sub: return wrap(ua - ub);
    case Mul: return wrap(ua * ub);
    case Div: return b == 0 || b == -1 ? wrap(ua * ub) : a / b;
    case Rem: return b == 0 || b == -1 ? 0 : a % b;
    case Max: return std::max(a, b);
    case Min: return std::min(a, b);
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case ShiftLeft: return shifts_out ? 0 : wrap(ua << b);
    case ShiftRight: return a >> (shifts_out ? 63 : b);
    default: bug("not a function of integers");
  }
}

}  // namespace

std::span<const MathInfo> all_math() { return kMathTable; }
const MathInfo& info(Math math) { return kMathTable.at(static_cast<std::size_t>(math)); }

DType result_type(Math math, std::span<const DType> operands) {
  const MathInfo& about = info(math);
  invariant(std::ssize(operands) == about.arity, "wrong number of operands for a function");
  const DType dtype = operands.back();
  const auto values = operands.subspan(math == Select ? 1 : 0);
  if (!admits(about.accepts, dtype) || std::ranges::count(values, dtype) != std::ssize(values) ||
      (math == Select && operands[0] != DType::Bool)) {
    fail(ErrorKind::Type, about.name, " is not defined on (", join(operands),
         "); cast the operands first");
  }
  return about.compares ? DType::Bool : dtype;
}

Scalar evaluate(Math math, DType dtype, std::span<const Scalar> operands) {
  std::array<Scalar, 3> padded{};
  std::ranges::copy(operands, padded.begin());
  const auto [a, b, c] = padded;
  if (math == Select) return a.as_integer() != 0 ? b : c;
  if (info(math).compares) {
    const bool holds = is_float(dtype) ? compare(math, a.as_real(), b.as_real())
                                       : compare(math, a.as_integer(), b.as_integer());
    return Scalar::integer(holds ? 1 : 0);
  }
  if (is_float(dtype)) return Scalar::real(on_reals(math, a.as_real(), b.as_real(), c.as_real()));
  return Scalar::integer(on_integers(math, dtype, a.as_integer(), b.as_integer())).to(dtype);
}

}  // namespace tiga::ir
