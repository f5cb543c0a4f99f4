#include "cpu/llvm_half.h"

#include "cpu/llvm_math.h"

namespace tiga::cpu {
namespace {

using enum DType;

// Magnitudes, as the bits of a float32.
constexpr std::int64_t kInfinity = 0x7f800000;
constexpr std::int64_t kOneHalf = 0x3f000000;
constexpr std::int64_t kLeastNormalF16 = (127 - 14) << 23;
constexpr std::int64_t kBeyondF16 = (127 + 16) << 23;
/// The difference between the two types' exponent biases.
constexpr std::int64_t kRebias = (127 - 15) << 23;
/// The bits of mantissa that each half type lacks.
constexpr int kDroppedF16 = 13;
constexpr int kDroppedBF16 = 16;

/// No formula here has a subnormal float32 in it, so flushing those changes no result.
class Converter {
 public:
  Converter(LlvmWriter& out, const Target& target) : out_(out), target_(target) {}

  LlvmValue widen(const LlvmValue& half) {
    if (half.type.dtype == F16 && target_.converts_f16) {
      const std::string native = native_type(half);
      const LlvmValue bits = out_.value(half.type, "bitcast ", half, " to ", native);
      const kernel::Type wide{F32, half.type.lanes};
      return out_.value(wide, "fpext ", native, ' ', bits.name, " to ", llvm_type(wide));
    }
    const LlvmValue bits = out_.convert("zext", half, I32);
    return as(F32, half.type.dtype == F16 ? widen_f16(bits) : with("shl", bits, kDroppedBF16));
  }

  LlvmValue narrow(const LlvmValue& single, DType dtype) {
    if (dtype == F16 && target_.converts_f16) {
      const std::string native = native_type(single);
      const kernel::Type half{F16, single.type.lanes};
      const LlvmValue rounded = out_.value(half, "fptrunc ", single, " to ", native);
      return out_.value(half, "bitcast ", native, ' ', rounded.name, " to ", llvm_type(half));
    }
    const LlvmValue bits = as(I32, single);
    return out_.convert("trunc", dtype == F16 ? narrow_f16(bits) : narrow_bf16(bits), dtype);
  }

 private:
  static std::string native_type(const LlvmValue& like) {
    return like.type.lanes == 1 ? "half" : cat('<', like.type.lanes, " x half>");
  }

  LlvmValue widen_f16(const LlvmValue& bits) {
    const LlvmValue size = with("and", bits, 0x7fff);
    const LlvmValue shifted = with("shl", size, kDroppedF16);
    const LlvmValue subnormal =
        as(I32, with_real("fmul", out_.convert("sitofp", size, F32), 0x1p-24));
    LlvmValue result = out_.select(below(size, 0x400), subnormal, with("add", shifted, kRebias));
    result = out_.select(below(size, 0x7c00), result, with("or", shifted, kInfinity));
    return out_.binary("or", result, with("shl", with("and", bits, 0x8000), 16));
  }

  LlvmValue narrow_f16(const LlvmValue& bits) {
    const LlvmValue size = with("and", bits, 0x7fffffff);
    // The last place of 0.5 is that of a subnormal half, so the adder does the rounding.
    const LlvmValue subnormal =
        with("sub", as(I32, with_real("fadd", as(F32, size), 0.5)), kOneHalf);
    const LlvmValue normal = round_off(with("sub", size, kRebias), kDroppedF16);
    LlvmValue result = out_.select(below(size, kLeastNormalF16), subnormal, normal);
    result = out_.select(below(size, kBeyondF16), result, llvm_integer(0x7c00, bits.type));
    result = out_.select(below(size, kInfinity + 1), result, llvm_integer(0x7e00, bits.type));
    return out_.binary("or", result, with("and", with("lshr", bits, 16), 0x8000));
  }

  LlvmValue narrow_bf16(const LlvmValue& bits) {
    const LlvmValue is_number = below(with("and", bits, 0x7fffffff), kInfinity + 1);
    return out_.select(is_number, round_off(bits, kDroppedBF16), llvm_integer(0x7fc0, bits.type));
  }

  /// Drops the last `count` bits, rounding to nearest and ties to even. A carry out of the mantissa
  /// raises the exponent, up to that of infinity.
  LlvmValue round_off(const LlvmValue& bits, int count) {
    const LlvmValue odd = with("and", with("lshr", bits, count), 1);
    const LlvmValue biased = with("add", bits, (std::int64_t{1} << (count - 1)) - 1);
    return with("lshr", out_.binary("add", biased, odd), count);
  }

  LlvmValue as(DType dtype, const LlvmValue& x) { return out_.convert("bitcast", x, dtype); }

  LlvmValue with(std::string_view opcode, const LlvmValue& x, std::int64_t number) {
    return out_.binary(opcode, x, llvm_integer(number, x.type));
  }

  LlvmValue with_real(std::string_view opcode, const LlvmValue& x, double number) {
    return out_.binary(opcode, x, llvm_constant(ir::Scalar::real(number), x.type));
  }

  LlvmValue below(const LlvmValue& x, std::int64_t limit) {
    return out_.compare("icmp slt", x, llvm_integer(limit, x.type));
  }

  LlvmWriter& out_;
  const Target& target_;
};

}  // namespace

LlvmValue write_half_cast(LlvmWriter& out, const Target& target, LlvmValue from, DType dtype) {
  Converter converter(out, target);
  from = is_half(from.type.dtype) ? converter.widen(from) : write_cast(out, from, F32);
  return is_half(dtype) ? converter.narrow(from, dtype) : write_cast(out, from, dtype);
}

}  // namespace tiga::cpu
