#include "plan/memory.h"

#include <algorithm>
#include <utility>

#include "ir/cost.h"

namespace tiga::plan {
namespace {

using namespace ir;

/// An edge value is narrow up to this many elements: a scalar, a 3-vector, or a score a head.
constexpr std::int64_t kNarrow = 16;
/// And only beside values this many times wider, so that it never dominates the memory used.
constexpr std::int64_t kNarrower = 4;

}  // namespace

bool worth_storing(const Program& program, Value root) {
  const Type& type = program.type(root);
  const Node& node = program[root];
  if (!program.sets().relation_of(type.domain) || type.size() > kNarrow) return false;
  if (!is_itemwise(node.op) || class_of(node.op) == OpClass::View) return false;

  const auto elsewhere = [&](Value x) { return program.type(x).domain != type.domain; };
  const PerValue<bool> cone = reachable(program, {&root, 1}, elsewhere);
  Cost work = 0;
  std::int64_t widest = 0;
  for (const Value value : program.values()) {
    if (!cone[value] || elsewhere(value)) continue;
    work += work_of(program, value);
    widest = std::max(widest, program.type(value).size());
    if (program[value].op == Op::Gather) {
      work += kMemoryCost / 2 * static_cast<Cost>(program.type(value).size());
    }
  }
  // Read from the other direction, even one element costs a whole cache line.
  return widest >= kNarrower * type.size() &&
         work > kMemoryCost * static_cast<Cost>(kNarrow + type.size());
}

std::vector<Step> assign_memory(const Program& program, std::vector<Step> steps) {
  PerValue<bool> is_goal(program);      // of an earlier step
  PerValue<bool> is_computed(program);  // by an earlier step
  PerValue<bool> in_memory(program);
  for (const Value output : program.outputs()) in_memory[output] = true;

  for (Step& step : steps) {
    const auto is_read = [&](Value value) {
      return is_given(program[value]) || is_goal[value] ||
             (is_computed[value] && worth_storing(program, value));
    };
    const PerValue<bool> needed = reachable(program, step.writes, is_read);
    for (const Value value : program.values()) {
      if (needed[value]) (is_read(value) ? step.reads : step.computes).push_back(value);
    }
    for (const Value value : step.reads) in_memory[value] |= !is_given(program[value]);
    for (const Value value : step.computes) is_computed[value] = true;
    for (const Value value : step.writes) is_goal[value] = true;
  }

  PerValue<bool> written(program);
  for (Step& step : steps) {
    std::vector<Value> writes = step.writes;
    std::ranges::copy_if(step.computes, std::back_inserter(writes),
                         [&](Value value) { return !is_goal[value]; });
    std::erase_if(writes,
                  [&](Value x) { return !in_memory[x] || std::exchange(written[x], true); });
    std::ranges::sort(writes);
    step.writes = std::move(writes);
  }
  return steps;
}

}  // namespace tiga::plan
