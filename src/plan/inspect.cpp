#include "plan/inspect.h"

#include <algorithm>
#include <utility>

#include "support/graphviz.h"
#include "support/memory.h"
#include "support/text.h"

namespace tiga::plan {
namespace {

using namespace ir;

std::string label_of(const Program& program, Value value, std::span<const std::string> names) {
  const Node& node = program[value];
  if (node.op == Op::Input && node.attrs.index < std::ssize(names)) return names[node.attrs.index];
  if (node.op == Op::Reduce) return std::string(name_of(node.attrs.combine)) + " of rows";
  return std::string(mnemonic(node));
}

/// The operations among `values` that do work, each named once: "mul x2, exp".
std::string summarise(const Program& program, std::span<const Value> values) {
  std::vector<std::pair<std::string, int>> counts;
  for (const Value value : values) {
    const Op op = program[value].op;
    if (class_of(op) == OpClass::Leaf || class_of(op) == OpClass::View || op == Op::Spread)
      continue;
    const std::string label = label_of(program, value, {});
    const auto found = std::ranges::find(counts, label, &std::pair<std::string, int>::first);
    (found == counts.end() ? counts.emplace_back(label, 0) : *found).second += 1;
  }
  return join(counts, ", ", [](const auto& count) {
    return count.second == 1 ? count.first : cat(count.first, " x", count.second);
  });
}

}  // namespace

std::vector<FlowNode> dataflow(const Plan& plan) {
  const Program& program = plan.program;
  std::vector<FlowNode> nodes;
  PerValue<std::size_t> in_memory(program);
  for (const Value value : program.values()) {
    if (!is_given(program[value])) continue;
    in_memory[value] = nodes.size();
    nodes.push_back({value, {}, std::nullopt});
  }
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    PerValue<std::size_t> position = in_memory;
    for (const Value value : plan.steps[i].computes) {
      position[value] = nodes.size();
      FlowNode& node = nodes.emplace_back(FlowNode{value, {}, plan.number_of(i)});
      for (const Value operand : program[value].operands) node.inputs.push_back(position[operand]);
    }
    for (const Value value : plan.steps[i].writes) in_memory[value] = position[value];
  }
  return nodes;
}

std::string to_dot(const Plan& plan, std::span<const std::string> names) {
  const Program& program = plan.program;
  std::vector<Box> boxes;
  for (const auto& [value, inputs, step] : dataflow(plan)) {
    boxes.push_back({.name = label_of(program, value, names),
                     .type = to_string(program.sets(), program.type(value)),
                     .inputs = inputs,
                     .cluster = step,
                     .is_result = plan.output_of(value).has_value()});
  }
  std::vector<std::string> titles;
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    if (!plan.steps[step].is_sweep) titles.push_back(title_of(plan, step));
  }
  return tiga::to_dot(boxes, titles);
}

std::string explain(const Plan& plan, std::span<const std::string> names,
                    std::span<const std::int64_t> sizes, std::size_t visible) {
  const Program& program = plan.program;
  const auto describe = [&](Value value) {
    const Type& type = program.type(value);
    const auto bytes =
        static_cast<double>(sizes[type.domain.index()]) * static_cast<double>(type.bytes());
    return cat(label_of(program, value, names), " (", to_string(program.sets(), type), ", ",
               format_bytes(bytes), ")");
  };
  TextStream out;
  const auto line = [&](std::string_view heading, const std::string& text) {
    if (!text.empty()) out << "  " << heading << ": " << text << "\n";
  };
  PerValue<bool> computed(program);
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    std::vector<Value> on_edges;
    std::vector<Value> on_nodes;
    std::vector<Value> again;
    for (const Value value : step.computes) {
      const Node& node = program[value];
      const Domain domain = program.type(is_total(node.op) ? node.operands[0] : value).domain;
      (domain == step.domain ? on_nodes : on_edges).push_back(value);
      if (std::exchange(computed[value], true)) again.push_back(value);
    }
    out << title_of(plan, i) << "\n";
    line("reads", join(step.reads, ", ", describe));
    if (step.kind == StepKind::Traversal) {
      line("fused on each edge", summarise(program, on_edges));
      line("fused on each row", summarise(program, on_nodes));
    } else if (step.kind == StepKind::Map) {
      line("fused", summarise(program, step.computes));
    }
    line("recomputed", summarise(program, again));
    line("writes", join(step.writes, ", ", describe));
  }
  const auto kept =
      std::span(program.outputs()).subspan(std::min(visible, program.outputs().size()));
  if (!kept.empty()) out << "kept for the gradient: " << join(kept, ", ", describe) << "\n";
  return out.str();
}

}  // namespace tiga::plan
