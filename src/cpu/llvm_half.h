// Half floats in LLVM IR. They are held as i16, since on most targets LLVM would compute with its
// own half types by calling compiler-rt, which a JIT cannot count on finding.
#pragma once

#include "cpu/llvm_writer.h"
#include "cpu/target.h"

namespace tiga::cpu {

/// As `Opcode::Cast`, to or from a half float. It goes by way of float32, as `Scalar::to` does.
LlvmValue write_half_cast(LlvmWriter& out, const Target& target, LlvmValue from, DType dtype);

}  // namespace tiga::cpu
