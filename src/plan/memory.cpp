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
/// Reading it in another order misses every cache, while arithmetic hides behind the gathers.
constexpr Cost kMissCost = 64 * kMemoryCost;

}  // namespace

bool worth_storing(const Program& program, Value root, Order order) {
  const Type& type = program.type(root);
  const Node& node = program[root];
  const RelationId graph = program.sets().relation_of(type.domain);
  if (!graph || program.sets().relation({graph}).is_implicit() || type.size() > kNarrow)
    return false;
  if (!is_itemwise(node.op) || class_of(node.op) == OpClass::View) return false;

  const auto elsewhere = [&](Value x) { return program.type(x).domain != type.domain; };
  const PerValue<bool> cone = reachable(program, {&root, 1}, elsewhere);
  Cost work = 0;
  std::int64_t widest = 0;
  for (const Value value : program.values()) {
    if (!cone[value] || elsewhere(value)) continue;
    work += work_of(program, value);
    widest = std::max(widest, program.type(value).size());
    // In the other direction the far and the near end swap, and there is a gather either way.
    if (program[value].op == Op::Gather && order == Order::Same) {
      work += kMemoryCost / 2 * static_cast<Cost>(program.type(value).size());
    }
  }
  const Cost price = (kMemoryCost * static_cast<Cost>(kNarrow + type.size())) +
                     (order == Order::Same ? 0 : kMissCost);
  return widest >= kNarrower * type.size() && work > price;
}

std::vector<Step> assign_memory(const Program& program, std::vector<Step> steps,
                                const Prices& prices) {
  PerValue<bool> is_goal(program);                    // of an earlier step
  PerValue<std::optional<Map>> computed_by(program);  // the first traversal that did
  PerValue<bool> in_memory(program);
  for (const Value output : program.outputs()) in_memory[output] = true;

  for (Step& step : steps) {
    const auto is_read = [&](Value value) {
      if (is_given(program[value]) || is_goal[value]) return true;
      return prices.stores_on_edges && computed_by[value] &&
             worth_storing(program, value,
                           computed_by[value] == step.map ? Order::Same : Order::Other);
    };
    const PerValue<bool> needed = reachable(program, step.writes, is_read);
    for (const Value value : program.values()) {
      if (needed[value]) (is_read(value) ? step.reads : step.computes).push_back(value);
    }
    for (const Value value : step.reads) in_memory[value] |= !is_given(program[value]);
    for (const Value value : step.computes)
      computed_by[value] = computed_by[value].value_or(step.map);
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
