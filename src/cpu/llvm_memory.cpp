#include "cpu/llvm_memory.h"

#include <numeric>

#include "cpu/llvm_math.h"

namespace tiga::cpu {
namespace {

using kernel::kIndex;
using kernel::Type;

Type in_memory(Type type) { return type.dtype == DType::Bool ? Type{DType::U8, type.lanes} : type; }

LlvmValue alignment(Type type) { return llvm_integer(size_of(type.dtype), {DType::I32}); }

/// True in the first `count` lanes. It is computed at the width of the elements, which is the form
/// that AVX2's masked moves take.
LlvmValue first_lanes(LlvmWriter& out, const LlvmValue& count, Type type) {
  const DType dtype = size_of(type.dtype) == 8 ? DType::I64 : DType::I32;
  const LlvmValue used =
      out.call(kIndex, "llvm.smin.i64", {count, llvm_integer(type.lanes, kIndex)});
  const LlvmValue limit = out.splat(out.convert("trunc", used, dtype), type.lanes);
  return out.compare("icmp slt", write_lane_ids({dtype, type.lanes}), limit);
}

}  // namespace

LlvmValue write_lane_ids(Type type) {
  std::vector<std::int64_t> ids(type.lanes);
  std::iota(ids.begin(), ids.end(), 0);
  return llvm_vector(ids, type.dtype);
}

LlvmValue write_load(LlvmWriter& out, const std::vector<LlvmValue>& operands, Type type,
                     bool read_only) {
  const Type stored = in_memory(type);
  const LlvmValue& address = operands[0];
  LlvmValue loaded =
      operands.size() == 1
          ? out.value(stored, "load ", llvm_type(stored), ", ", address, ", align ",
                      alignment(stored).name, read_only ? ", !invariant.load !{}" : "")
          : out.call(stored, cat("llvm.masked.load.", llvm_suffix(stored), ".p0"),
                     {address, alignment(stored), first_lanes(out, operands[1], stored),
                      llvm_integer(0, stored)});
  return stored == type ? loaded : write_cast(out, loaded, type.dtype);
}

void write_store(LlvmWriter& out, const std::vector<LlvmValue>& operands) {
  const LlvmValue& address = operands[0];
  const Type type = in_memory(operands[1].type);
  const LlvmValue value =
      type == operands[1].type ? operands[1] : write_cast(out, operands[1], type.dtype);
  const auto store_all = [&] {
    out.statement("store ", value, ", ", address, ", align ", alignment(type).name);
  };
  if (operands.size() == 2) {
    store_all();
    return;
  }

  // Masked stores are slow on AMD processors, so a whole vector is worth a branch.
  const LlvmValue& count = operands[2];
  const std::string whole = out.fresh_label("whole");
  const std::string ragged = out.fresh_label("ragged");
  const std::string stored = out.fresh_label("stored");
  out.branch(out.compare("icmp sge", count, llvm_integer(type.lanes, kIndex)), whole, ragged);
  out.start_block(whole);
  store_all();
  out.jump(stored);
  out.start_block(ragged);
  out.call(std::nullopt, cat("llvm.masked.store.", llvm_suffix(type), ".p0"),
           {value, address, alignment(type), first_lanes(out, count, type)});
  out.jump(stored);
  out.start_block(stored);
}

}  // namespace tiga::cpu
