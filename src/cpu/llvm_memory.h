// Loads and stores in LLVM IR. They touch exactly their own elements, and assume no more than an
// element's alignment, since an array may end where a mapping does.
#pragma once

#include "cpu/llvm_writer.h"

namespace tiga::cpu {

/// The operands are those of `Opcode::Load`.
LlvmValue write_load(LlvmWriter& out, const std::vector<LlvmValue>& operands, kernel::Type type,
                     bool read_only);

/// The operands are those of `Opcode::Store`.
void write_store(LlvmWriter& out, const std::vector<LlvmValue>& operands);

LlvmValue write_lane_ids(kernel::Type type);

}  // namespace tiga::cpu
