#include "plan/plan.h"

#include <algorithm>

#include "plan/bundle.h"
#include "plan/fuse.h"
#include "plan/memory.h"
#include "plan/sweeps.h"
#include "support/error.h"

namespace tiga::plan {

using ir::Value;

std::optional<std::size_t> Plan::output_of(Value value) const {
  const auto found = std::ranges::find(program.outputs(), value);
  if (found == program.outputs().end()) return std::nullopt;
  return found - program.outputs().begin();
}

std::size_t Plan::number_of(std::size_t step) const {
  return step - std::ranges::count_if(std::span(steps).first(step + 1), &Step::is_sweep);
}

std::size_t Plan::end_of_sweeps(std::size_t step) const {
  for (++step; step < steps.size() && steps[step].is_sweep;) ++step;
  return step;
}

Plan make_plan(ir::Program program, const Prices& prices) {
  const auto cut = [&](ir::Program whole) {
    std::vector<Step> steps = assign_memory(whole, fuse(whole, prices), prices);
    return Plan{std::move(whole), std::move(steps)};
  };
  Plan plan = cut(std::move(program));
  // Only the steps say which gathers are at random.
  if (auto bundled = bundle_gathers(plan, prices.line)) plan = cut(std::move(*bundled));
  mark_sweeps(plan, prices.line);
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

std::string title_of(const Plan& plan, std::size_t step) {
  const ir::Sets& sets = plan.program.sets();
  const Step& about = plan.steps.at(step);
  if (about.kind == StepKind::Exchange) return cat("step ", plan.number_of(step), ": exchange");
  const std::string what = about.kind == StepKind::Map
                               ? "map over " + sets.name(about.domain)
                               : "traversal by " + to_string(sets, about.map);
  return cat("step ", plan.number_of(step), ": ", what, about.is_sweep ? ", a further sweep" : "");
}

std::string to_string(const Plan& plan) {
  const auto list = [](const std::vector<Value>& values) {
    return join(values, ", ", [](Value value) { return to_string(value); });
  };
  TextStream out;
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    out << title_of(plan, i) << "\n";
    if (!step.reads.empty()) out << "  read " << list(step.reads) << "\n";
    for (const Value value : step.computes) out << "  " << to_string(plan.program, value) << "\n";
    out << "  write " << list(step.writes) << "\n";
  }
  out << "return " << list(plan.program.outputs()) << "\n";
  return out.str();
}

}  // namespace tiga::plan
