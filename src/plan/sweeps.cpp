#include "plan/sweeps.h"

#include <algorithm>

namespace tiga::plan {
namespace {

using namespace ir;

/// Totals and scatters are complete only after the last row, and scans divide the rows otherwise.
bool goes_row_by_row(const Program& program, const Step& step) {
  return step.kind == StepKind::Traversal && std::ranges::none_of(step.computes, [&](Value value) {
           const Node& node = program[value];
           return is_total(node.op) || node.op == Op::Scan || step.scatters(node);
         });
}

bool reads_from_neighbours(const Program& program, const Step& step,
                           std::span<const Value> written) {
  std::vector<Value> gathered;
  for (const Value value : step.computes) {
    const Node& node = program[value];
    if (node.op == Op::Gather && node.attrs.map != step.map) gathered.push_back(node.operands[0]);
  }
  const PerValue<bool> read = reachable(
      program, gathered, [&](Value x) { return std::ranges::binary_search(step.reads, x); });
  return std::ranges::any_of(written, [&](Value x) { return read[x]; });
}

}  // namespace

void mark_sweeps(Plan& plan) {
  std::vector<Value> written;  // by the traversal so far
  const Step* before = nullptr;
  for (Step& step : plan.steps) {
    const bool can_share = goes_row_by_row(plan.program, step);
    step.is_sweep = can_share && before != nullptr && before->map == step.map &&
                    !reads_from_neighbours(plan.program, step, written);
    if (!step.is_sweep) written.clear();
    written.insert(written.end(), step.writes.begin(), step.writes.end());
    before = can_share ? &step : nullptr;
  }
}

}  // namespace tiga::plan
