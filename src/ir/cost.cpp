#include "ir/cost.h"

namespace tiga::ir {

Cost work_of(const Program& program, Value value) {
  const Node& node = program[value];
  const auto size = static_cast<Cost>(node.type.size());
  switch (node.op) {
    case Op::Math: return size * info(node.attrs.math).cost;
    case Op::Cast:
    case Op::Check:
    case Op::Concat: return size;
    case Op::Fold: return static_cast<Cost>(program.type(node.operands[0]).size());
    case Op::Product: return size * static_cast<Cost>(program.type(node.operands[1]).shape[0]);
    case Op::Gram:
      return static_cast<Cost>(program.type(node.operands[0]).size() * node.type.shape[1]);
    default: return 0;
  }
}

}  // namespace tiga::ir
