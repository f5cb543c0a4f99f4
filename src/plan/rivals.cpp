#include "plan/rivals.h"

#include <algorithm>

namespace tiga::plan {
namespace {

using namespace ir;

/// Edge work that costs less than reading this many elements may be done twice.
constexpr Cost kCheapElements = 8;

bool on_edges(const Program& program, Value value) {
  return static_cast<bool>(program.sets().relation_of(program.type(value).domain));
}

/// Whether the step does nothing on edges but feed reductions of its own rows.
bool only_reduces(const Program& program, const Step& step) {
  return std::ranges::none_of(step.writes, [&](Value goal) {
    const Node& node = program[goal];
    return on_edges(program, goal) || step.scatters(node) || node.op == Op::ScanFinal ||
           (is_total(node.op) && on_edges(program, node.operands[0]));
  });
}

}  // namespace

std::vector<Value> without_rivals(const Program& program, const Step& step,
                                  const PerValue<bool>& made, std::int64_t line) {
  if (line == 0 || step.kind != StepKind::Traversal || !only_reduces(program, step))
    return step.writes;
  if (program.sets().relation(step.map).is_implicit()) return step.writes;  // it reads in order
  const auto is_far = [&](const Node& x) { return x.op == Op::Gather && x.attrs.map != step.map; };
  const auto ends = [&](Value x) { return made[x] || program[x].op == Op::Gather; };

  PerValue<bool> taken(program);
  PerValue<bool> waits(program);
  bool has_wide = false;
  for (const Value goal : step.writes) {
    if (program[goal].op != Op::Reduce) continue;
    const PerValue<bool> cone = reachable(program, program[goal].operands, ends);
    bool is_wide = false;
    Cost shared = 0;
    for (const Value value : program.values()) {
      const Node& node = program[value];
      if (!cone[value] || !on_edges(program, value)) continue;
      is_wide |= is_far(node) && node.type.bytes() >= line;
      if (!taken[value]) continue;
      const bool is_read = is_far(node) || is_given(node);
      shared +=
          is_read ? kMemoryCost * static_cast<Cost>(node.type.size()) : work_of(program, value);
    }
    waits[goal] = has_wide && is_wide && shared < kCheapElements * kMemoryCost;
    if (waits[goal]) continue;
    has_wide |= is_wide;
    for (const Value value : program.values()) taken[value] |= cone[value];
  }

  for (const Value value : program.values()) {
    waits[value] |= std::ranges::any_of(program[value].operands, [&](Value x) { return waits[x]; });
  }
  std::vector<Value> goals = step.writes;
  std::erase_if(goals, [&](Value goal) { return waits[goal]; });
  return goals;
}

}  // namespace tiga::plan
