#include "kernel/scan.h"

namespace tiga::kernel {

Stages enter_scan(Frame& body, const Frame& outer, ir::Value scan, std::span<const Place> states,
                  Val slot) {
  const ir::Node& node = outer.program[scan];
  ir::PerValue<bool> given(body.program);
  for (const ir::Value value : body.program.values()) {
    if (body.program[value].op != ir::Op::Input) continue;
    const std::int64_t k = body.program[value].attrs.index;
    given[value] = true;
    body.given[value] = k < std::ssize(states)
                            ? states[k]
                            : outer.block.item_of(outer.place_of(node.operands[k]), slot);
  }
  return cut_stages(body.program, given, body.goals, {.domain = node.type.domain});
}

}  // namespace tiga::kernel
