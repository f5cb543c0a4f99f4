// Arithmetic in LLVM IR. LLVM leaves many cases undefined that kernels define, and these are
// guarded here: no operand gives poison or a trap.
#pragma once

#include "cpu/llvm_writer.h"
#include "cpu/target.h"

namespace tiga::cpu {

/// As `ir::evaluate`. The functions that `cpu::math` expands have no instruction, and are a bug.
LlvmValue write_math(LlvmWriter& out, const Target& target, ir::Math math,
                     const std::vector<LlvmValue>& operands);

/// As `kScale`.
LlvmValue write_scale(LlvmWriter& out, const std::vector<LlvmValue>& operands);

/// As `Opcode::Cast`, half floats aside.
LlvmValue write_cast(LlvmWriter& out, const LlvmValue& from, DType dtype);

}  // namespace tiga::cpu
