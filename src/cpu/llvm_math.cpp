#include "cpu/llvm_math.h"

#include <cmath>

#include "support/error.h"

namespace tiga::cpu {
namespace {

using ir::Math;
using enum Math;
using Operands = std::vector<LlvmValue>;

LlvmValue intrinsic(LlvmWriter& out, std::string_view name, const Operands& operands) {
  const kernel::Type type = operands[0].type;
  return out.call(type, cat("llvm.", name, '.', llvm_suffix(type)), operands);
}

/// The first select is x86's own maximum or minimum, which keeps a NaN in `a`. A NaN in `b` is
/// found off the chain of a running maximum, and ORed in: all ones is a NaN too.
LlvmValue float_extreme(LlvmWriter& out, Math math, const LlvmValue& a, const LlvmValue& b) {
  LlvmValue best = out.select(out.compare(math == Max ? "fcmp ogt" : "fcmp olt", b, a), b, a);
  if (b.constant && !std::isnan(b.constant->as_real())) return best;
  const LlvmValue is_nan = out.compare("fcmp uno", b, b);
  if (a.type.lanes == 1) return out.select(is_nan, b, best);
  const DType bits = a.type.dtype == DType::F32 ? DType::I32 : DType::I64;
  const LlvmValue ones = out.convert("sext", is_nan, bits);
  const LlvmValue merged = out.binary("or", out.convert("bitcast", best, bits), ones);
  return out.convert("bitcast", merged, a.type.dtype);
}

LlvmValue on_floats(LlvmWriter& out, const Target& target, Math math, const Operands& x) {
  switch (math) {
    case Neg: return out.value(x[0].type, "fneg ", x[0]);
    case Abs: return intrinsic(out, "fabs", x);
    case Floor: return intrinsic(out, "floor", x);
    case Ceil: return intrinsic(out, "ceil", x);
    case Trunc: return intrinsic(out, "trunc", x);
    case Round: return intrinsic(out, "nearbyint", x);
    case Sqrt: return intrinsic(out, "sqrt", x);
    case Add: return out.binary("fadd", x[0], x[1]);
    case Sub: return out.binary("fsub", x[0], x[1]);
    case Mul: return out.binary("fmul", x[0], x[1]);
    case Div: return out.binary("fdiv", x[0], x[1]);
    case Rem: return out.binary("frem", x[0], x[1]);
    case Max:
    case Min: return float_extreme(out, math, x[0], x[1]);
    case Equal: return out.compare("fcmp oeq", x[0], x[1]);
    case NotEqual: return out.compare("fcmp une", x[0], x[1]);
    case Less: return out.compare("fcmp olt", x[0], x[1]);
    case LessEqual: return out.compare("fcmp ole", x[0], x[1]);
    case Fma:
      if (target.fma) return intrinsic(out, "fmuladd", x);
      return out.binary("fadd", out.binary("fmul", x[0], x[1]), x[2]);
    default: bug(cat(ir::info(math).name, " has no instruction; build it with cpu::math"));
  }
}

/// Dividing by 0 traps, and so does the lowest integer over -1. For both divisors the quotient is
/// defined as the product, and the remainder as 0.
LlvmValue divide(LlvmWriter& out, Math math, const LlvmValue& a, const LlvmValue& b) {
  const bool sign = is_signed(a.type.dtype);
  const std::string opcode = cat(sign ? 's' : 'u', math == Div ? "div" : "rem");
  if (b.constant && b.constant->as_integer() != 0 && b.constant->as_integer() != -1) {
    return out.binary(opcode, a, b);
  }
  const LlvmValue one = llvm_integer(1, a.type);
  const LlvmValue traps = sign ? out.compare("icmp ule", out.binary("add", b, one), one)
                               : out.compare("icmp ult", b, one);
  LlvmValue result = out.binary(opcode, a, out.select(traps, one, b));
  return math == Rem ? result : out.select(traps, out.binary("mul", a, b), result);
}

LlvmValue shift(LlvmWriter& out, Math math, const LlvmValue& a, const LlvmValue& count) {
  const bool keeps_sign = math == ShiftRight && is_signed(a.type.dtype);
  const std::string_view right = keeps_sign ? "ashr" : "lshr";
  const std::string_view opcode = math == ShiftLeft ? "shl" : right;
  const std::int64_t most = (8 * size_of(a.type.dtype)) - 1;
  if (count.constant && count.constant->as_integer() >= 0 && count.constant->as_integer() <= most) {
    return out.binary(opcode, a, count);
  }
  const LlvmValue limit = llvm_integer(most, a.type);
  if (keeps_sign) return out.binary(opcode, a, intrinsic(out, "umin", {count, limit}));
  // A select is not poisoned by the operand that it leaves.
  const LlvmValue in_range = out.compare("icmp ule", count, limit);
  return out.select(in_range, out.binary(opcode, a, count), llvm_integer(0, a.type));
}

LlvmValue on_integers(LlvmWriter& out, Math math, const Operands& x) {
  const kernel::Type type = x[0].type;
  const bool sign = is_signed(type.dtype);
  if (type.dtype == DType::Bool && (math == Max || math == Min)) math = math == Max ? Or : And;
  switch (math) {
    case Neg: return out.binary("sub", llvm_integer(0, type), x[0]);
    case Abs: return sign ? intrinsic(out, "abs", {x[0], llvm_integer(0, {DType::Bool})}) : x[0];
    case Not: return out.binary("xor", x[0], llvm_integer(-1, type));
    case Add: return out.binary("add", x[0], x[1]);
    case Sub: return out.binary("sub", x[0], x[1]);
    case Mul: return out.binary("mul", x[0], x[1]);
    case Div:
    case Rem: return divide(out, math, x[0], x[1]);
    case Max: return intrinsic(out, sign ? "smax" : "umax", x);
    case Min: return intrinsic(out, sign ? "smin" : "umin", x);
    case And: return out.binary("and", x[0], x[1]);
    case Or: return out.binary("or", x[0], x[1]);
    case Xor: return out.binary("xor", x[0], x[1]);
    case ShiftLeft:
    case ShiftRight: return shift(out, math, x[0], x[1]);
    case Equal: return out.compare("icmp eq", x[0], x[1]);
    case NotEqual: return out.compare("icmp ne", x[0], x[1]);
    case Less: return out.compare(sign ? "icmp slt" : "icmp ult", x[0], x[1]);
    case LessEqual: return out.compare(sign ? "icmp sle" : "icmp ule", x[0], x[1]);
    default: bug("not a function of integers");
  }
}

}  // namespace

LlvmValue write_math(LlvmWriter& out, const Target& target, Math math, const Operands& operands) {
  if (math == Select) return out.select(operands[0], operands[1], operands[2]);
  return is_float(operands[0].type.dtype) ? on_floats(out, target, math, operands)
                                          : on_integers(out, math, operands);
}

LlvmValue write_scale(LlvmWriter& out, const Operands& operands) {
  constexpr int kCurrentRounding = 4;
  const kernel::Type type = operands[0].type;
  const bool single = type.dtype == DType::F32;
  const kernel::Type bits{single ? DType::I16 : DType::I8};
  const LlvmValue mask = out.value(bits, "bitcast ", operands[2], " to ", llvm_type(bits));
  return out.call(type, cat("llvm.x86.avx512.mask.scalef.p", single ? 's' : 'd', ".512"),
                  {operands[0], operands[1], llvm_integer(0, type), mask,
                   llvm_integer(kCurrentRounding, {DType::I32})});
}

LlvmValue write_cast(LlvmWriter& out, const LlvmValue& from, DType dtype) {
  const DType source = from.type.dtype;
  if (dtype == DType::Bool) {
    return out.compare(is_float(source) ? "fcmp une" : "icmp ne", from, llvm_integer(0, from.type));
  }
  const bool narrows = size_of(dtype) < size_of(source);
  if (is_float(dtype)) {
    if (is_float(source)) return out.convert(narrows ? "fptrunc" : "fpext", from, dtype);
    return out.convert(is_signed(source) ? "sitofp" : "uitofp", from, dtype);
  }
  if (is_float(source)) {
    // Narrow integers wrap from 32 bits. Out of range the conversion is poison until frozen.
    const LlvmValue wide = out.convert("fptosi", from, dtype == DType::I64 ? dtype : DType::I32);
    return out.convert("trunc", out.value(wide.type, "freeze ", wide), dtype);
  }
  if (narrows) return out.convert("trunc", from, dtype);
  return out.convert(is_signed(source) ? "sext" : "zext", from, dtype);
}

}  // namespace tiga::cpu
