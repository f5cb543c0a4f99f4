#include "plan/plan.h"

#include <algorithm>

#include "plan/fuse.h"
#include "plan/memory.h"
#include "support/error.h"

namespace tiga::plan {

using ir::Value;

std::optional<std::size_t> Plan::output_of(Value value) const {
  const auto found = std::ranges::find(program.outputs(), value);
  if (found == program.outputs().end()) return std::nullopt;
  return found - program.outputs().begin();
}

Plan make_plan(ir::Program program) {
  Plan plan{.program = std::move(program)};
  plan.steps = assign_memory(plan.program, fuse(plan.program));
  verify(plan);
  return plan;
}

void verify(const Plan& plan) {
  const ir::Program& program = plan.program;
  ir::PerValue<bool> written(program);
  for (const Step& step : plan.steps) {
    ir::PerValue<bool> known(program);
    for (const Value value : step.reads) {
      invariant(written[value] || is_given(program[value]), "a step reads what nothing wrote");
      known[value] = true;
    }
    for (const Value value : step.computes) {
      for (const Value operand : program[value].operands) {
        invariant(known[operand], "a step lacks an operand");
      }
      known[value] = true;
    }
    for (const Value value : step.writes) {
      invariant(known[value] && !written[value], "a step writes a value wrongly");
      written[value] = true;
    }
  }
  for (const Value output : program.outputs()) invariant(written[output], "an output is missing");
}

std::string title_of(const Plan& plan, const Step& step) {
  const ir::Sets& sets = plan.program.sets();
  switch (step.kind) {
    case StepKind::Map: return cat("map over ", sets.name(step.domain));
    case StepKind::Traversal: return cat("traversal by ", to_string(sets, step.map));
  }
  bug("unknown kind of step");
}

std::string to_string(const Plan& plan) {
  const auto list = [](const std::vector<Value>& values) {
    return join(values, ", ", [](Value value) { return to_string(value); });
  };
  std::ostringstream out;
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    out << "step " << i << ": " << title_of(plan, step) << "\n";
    if (!step.reads.empty()) out << "  read " << list(step.reads) << "\n";
    for (const Value value : step.computes) out << "  " << to_string(plan.program, value) << "\n";
    out << "  write " << list(step.writes) << "\n";
  }
  out << "return " << list(plan.program.outputs()) << "\n";
  return out.str();
}

}  // namespace tiga::plan
