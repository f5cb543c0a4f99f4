#include "plan/sweeps.h"

#include <algorithm>

namespace tiga::plan {
namespace {

using namespace ir;

/// Sweeps that gather different arrays with rows of this many bytes would halve each other's cache.
/// Dot-product attention with 24 MiB each of keys and values is 20% faster apart, on Zen 4.
constexpr std::int64_t kWideRow = 128;

/// The arrays that a traversal reads at its edges' far ends, in order.
std::vector<Value> read_from_neighbours(const Program& program, const Step& step) {
  std::vector<Value> gathered;
  for (const Value value : step.computes) {
    const Node& node = program[value];
    if (node.op == Op::Gather && node.attrs.map != step.map) gathered.push_back(node.operands[0]);
  }
  const PerValue<bool> read = reachable(
      program, gathered, [&](Value x) { return std::ranges::binary_search(step.reads, x); });
  std::vector<Value> arrays = step.reads;
  std::erase_if(arrays, [&](Value x) { return !read[x] || program.type(x).domain == kUniform; });
  return arrays;
}

bool has_wide_rows_of_its_own(const Program& program, std::span<const Value> arrays,
                              std::span<const Value> others) {
  return std::ranges::any_of(arrays, [&](Value x) {
    return program.type(x).bytes() >= kWideRow && !std::ranges::binary_search(others, x);
  });
}

bool can_follow(const Program& program, const Step& before, const Step& step,
                std::span<const Value> written) {
  if (before.map != step.map) return false;
  const std::vector<Value> theirs = read_from_neighbours(program, before);
  const std::vector<Value> ours = read_from_neighbours(program, step);
  return std::ranges::find_first_of(ours, written) == ours.end() &&
         !(has_wide_rows_of_its_own(program, ours, theirs) &&
           has_wide_rows_of_its_own(program, theirs, ours));
}

}  // namespace

bool goes_row_by_row(const Program& program, const Step& step) {
  return step.kind == StepKind::Traversal && std::ranges::none_of(step.computes, [&](Value value) {
           const Node& node = program[value];
           return is_total(node.op) || node.op == Op::Scan || step.scatters(node);
         });
}

void mark_sweeps(Plan& plan) {
  std::vector<Value> written;  // by the traversal so far
  const Step* before = nullptr;
  for (Step& step : plan.steps) {
    const bool can_share = goes_row_by_row(plan.program, step);
    step.is_sweep =
        can_share && before != nullptr && can_follow(plan.program, *before, step, written);
    if (!step.is_sweep) written.clear();
    written.insert(written.end(), step.writes.begin(), step.writes.end());
    before = can_share ? &step : nullptr;
  }
}

}  // namespace tiga::plan
