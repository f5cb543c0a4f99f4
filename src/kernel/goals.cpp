#include "kernel/goals.h"

#include <algorithm>

namespace tiga::kernel {
namespace {

using namespace ir;

/// The yield of `goal` in `part`, which gains the goal if it is new.
Yield& yield_of(Part& part, const Goal& goal) {
  const auto same = [&](const Goal& other) {
    return other.kind == goal.kind && other.source == goal.source && other.combine == goal.combine;
  };
  const auto found = std::ranges::find_if(part.goals, same);
  if (goal.ends_rows() && found != part.goals.end()) {
    found->tracks_winner |= goal.tracks_winner;
    return part.yields[found - part.goals.begin()];
  }
  part.goals.push_back(goal);
  return part.yields.emplace_back();
}

Goal total_goal(const Node& node) {
  if (node.op == Op::Total) return {GoalKind::Total, node.operands[0]};
  return {.kind = node.op == Op::Gram ? GoalKind::Gram : GoalKind::Table,
          .source = node.operands[0],
          .partner = node.operands[1]};
}

/// A maximum and its winner share one goal.
void add_reduction(Part& edges, Value value, const Node& node) {
  const Combine combine = node.attrs.combine;
  if (is_arg(combine)) {
    const Combine plain = combine == Combine::ArgMax ? Combine::Max : Combine::Min;
    yield_of(edges, {GoalKind::Rows, node.operands[0], plain, true}).winner = value;
  } else {
    yield_of(edges, {GoalKind::Rows, node.operands[0], combine}).value = value;
  }
}

}  // namespace

DType widest_type(const Program& program, const plan::Step& step) {
  // Python's numbers arrive as uniform float64 and int64, and ids may be int64 beside float32.
  std::optional<DType> floats;
  DType integers = DType::I32;
  for (const auto* values : {&step.reads, &step.computes}) {
    for (const Value value : *values) {
      const ir::Type& type = program.type(value);
      if (type.domain == kUniform && type.size() == 1) continue;
      if (is_float(type.dtype)) floats = std::max(floats.value_or(type.dtype), type.dtype);
      if (type.dtype == DType::I64) integers = type.dtype;
    }
  }
  return floats.value_or(integers);
}

StepGoals find_goals(const Program& program, const plan::Step& step, GoalOptions options) {
  StepGoals result;
  const auto part_for = [&](Value value) -> Part& {
    return program.type(value).domain == step.domain ? result.nodes : result.edges;
  };
  PerValue<bool> given(program);
  for (const Value value : step.reads) given[value] = true;

  PerValue<bool> handled(program);
  for (const Value value : step.computes) {
    const Node& node = program[value];
    result.has_scans |= node.op == Op::Scan;
    handled[value] = is_total(node.op) || node.op == Op::Reduce || node.op == Op::ScanFinal;
    if (!handled[value]) continue;
    const Value x = node.operands[0];
    if (is_total(node.op)) {
      yield_of(part_for(x), total_goal(node)).value = value;
    } else if (node.op == Op::ScanFinal) {
      yield_of(result.edges, {GoalKind::States, x}).states[node.attrs.index] = value;
    } else if (step.scatters(node)) {
      yield_of(result.edges, {GoalKind::Write, x}).value = value;
    } else {
      add_reduction(result.edges, value, node);
    }
    given[value] = true;
  }
  for (const Value value : step.writes) {
    if (!handled[value]) yield_of(part_for(value), {GoalKind::Write, value}).value = value;
  }

  // The one uniform item has no others to share a vector with.
  const std::int64_t narrow = step.domain == kUniform ? 0 : options.narrow;
  result.nodes.stages = cut_stages(
      program, given, result.nodes.goals,
      {.domain = step.domain, .narrow = narrow, .writes_scalars = options.writes_scalars});
  if (step.kind == plan::StepKind::Traversal) {
    const Domain edges = program.sets().edges(step.map);
    result.edges.stages = cut_stages(program, given, result.edges.goals, {edges, step.map, narrow});
  }
  return result;
}

}  // namespace tiga::kernel
