#include "plan/sweeps.h"

#include <algorithm>

namespace tiga::plan {
namespace {

using namespace ir;

/// Dot-product attention with 24 MiB each of keys and values is 20% faster apart, on Zen 4.
bool are_rivals(const Program& program, std::span<const Value> a, std::span<const Value> b,
                std::int64_t line) {
  const auto has_wide_rows_of_its_own = [&](std::span<const Value> arrays,
                                            std::span<const Value> others) {
    return std::ranges::any_of(arrays, [&](Value x) {
      return program.type(x).bytes() >= line && !std::ranges::binary_search(others, x);
    });
  };
  return line > 0 && has_wide_rows_of_its_own(a, b) && has_wide_rows_of_its_own(b, a);
}

}  // namespace

std::vector<Value> gathered_arrays(const Program& program, const Step& step, Map map) {
  std::vector<Value> gathered;
  for (const Value value : step.computes) {
    const Node& node = program[value];
    if (node.op == Op::Gather && node.attrs.map == map) gathered.push_back(node.operands[0]);
  }
  const PerValue<bool> read = reachable(
      program, gathered, [&](Value x) { return std::ranges::binary_search(step.reads, x); });
  std::vector<Value> arrays = step.reads;
  std::erase_if(arrays, [&](Value x) { return !read[x] || program.type(x).domain == kUniform; });
  return arrays;
}

bool goes_row_by_row(const Program& program, const Step& step) {
  return step.kind == StepKind::Traversal && std::ranges::none_of(step.computes, [&](Value value) {
           const Node& node = program[value];
           return is_total(node.op) || node.op == Op::Scan || step.scatters(node);
         });
}

void mark_sweeps(Plan& plan, std::int64_t line) {
  std::vector<Value> written;  // by the traversal so far
  std::vector<Value> theirs;
  const Step* before = nullptr;
  for (Step& step : plan.steps) {
    const bool can_share = goes_row_by_row(plan.program, step);
    std::vector<Value> ours = gathered_arrays(plan.program, step, step.map.opposite());
    step.is_sweep = can_share && before != nullptr && before->map == step.map &&
                    std::ranges::find_first_of(ours, written) == ours.end();
    step.is_rival = step.is_sweep && are_rivals(plan.program, ours, theirs, line);
    if (!step.is_sweep) written.clear();
    written.insert(written.end(), step.writes.begin(), step.writes.end());
    before = can_share ? &step : nullptr;
    theirs = std::move(ours);
  }
}

}  // namespace tiga::plan
