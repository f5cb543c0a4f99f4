#include "rewrite/analysis.h"

#include <algorithm>

namespace tiga::rewrite {

using namespace ir;

Endpoints find_endpoints(const Program& program) {
  Endpoints endpoints(program);
  for (const Value value : program.values()) {
    const Node& node = program[value];
    if (node.op == Op::Gather) endpoints[value] = node.attrs.map;
    if (!is_itemwise(node.op) || node.op == Op::Check || node.op == Op::Lookup) continue;
    std::optional<Map> common;
    const auto agrees = [&](Value operand) {
      if (program.type(operand).domain == kUniform || program[operand].op == Op::Spread)
        return true;
      if (!common) common = endpoints[operand];
      return endpoints[operand] && endpoints[operand] == common;
    };
    if (std::ranges::all_of(node.operands, agrees)) endpoints[value] = common;
  }
  return endpoints;
}

PerValue<int> count_uses(const Program& program) {
  PerValue<int> uses(program);
  for (const Node& node : program.nodes()) {
    for (const Value operand : node.operands) ++uses[operand];
  }
  for (const Value output : program.outputs()) ++uses[output];
  return uses;
}

Value peel(const Program& program, Value value, Op op) {
  return program[value].op == op ? program[value].operands[0] : value;
}

}  // namespace tiga::rewrite
