#include "runtime/cpu_backend.h"

#include <algorithm>
#include <cstring>

#include "cpu/launch.h"
#include "cpu/llvm_printer.h"
#include "graph/graph.h"
#include "support/memory.h"
#include "support/text.h"

namespace tiga::runtime {
namespace {

using ir::Value;

class CpuKernels final : public DeviceKernels {
 public:
  CpuKernels(const plan::Plan& plan, cache::KernelCache& cache, const cpu::Target& target) {
    for (const plan::Step& step : plan.steps) {
      cpu::Schedule schedule = cpu::schedule(plan, step, target);
      cost_ += schedule.needs.cost;
      const auto code = cache.get(cpu::print_llvm(schedule.kernel, target));
      steps_.push_back({code, reinterpret_cast<cpu::Entry>(code->entry(cpu::kKernelSymbol)),
                        std::move(schedule.needs)});
    }
  }

  [[nodiscard]] bool is_brief(std::span<const std::int64_t> sizes) const override {
    return !cpu::is_worth_threads(2 * cost_ * static_cast<ir::Cost>(std::ranges::max(sizes)));
  }

  void run(Call& call) const override {
    const std::vector<plan::Step>& steps = call.plan().steps;
    std::vector<cpu::Launch> sweeps;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      sweeps.push_back(prepare(call, steps[i], steps_[i]));
      if (i + 1 < steps.size() && steps[i + 1].is_sweep) continue;
      cpu::launch(sweeps, call.host().workers());
      for (std::size_t back = 0; back < sweeps.size(); ++back) call.release_after(i - back);
      sweeps.clear();
    }
    call.copy_repeated_outputs(
        [](void* to, const void* from, std::int64_t bytes) { std::memcpy(to, from, bytes); });
  }

  void run_step(Call& call, std::size_t step, const Page* page) const override {
    const cpu::Launch launch = prepare(call, call.plan().steps[step], steps_[step], page);
    cpu::launch({&launch, 1}, call.host().workers());
  }

  [[nodiscard]] bool is_apart() const override { return false; }
  void copy(Call& /*call*/, void* to, const void* from, std::int64_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

 private:
  struct CompiledStep {
    std::shared_ptr<const cache::Code> code;
    cpu::Entry entry;
    cpu::Needs needs;
  };

  static cpu::Launch prepare(Call& call, const plan::Step& step, const CompiledStep& compiled,
                             const Page* page = nullptr) {
    const ir::Program& program = call.plan().program;
    const Workers& workers = call.host().workers();
    const auto graph = [&](ir::Map map) -> const Graph& {
      return dynamic_cast<const Graph&>(call.graph(map));
    };
    for (const Value value : step.writes) {
      const ir::Type& type = program.type(value);
      require_memory(call.items(type.domain), type.bytes(), "a result",
                     "use fewer features, or a smaller graph");
    }
    cpu::Launch launch{.entry = compiled.entry,
                       .needs = &compiled.needs,
                       .items = call.items(step.domain),
                       .page = page};
    if (step.kind == plan::StepKind::Traversal) {
      launch.adjacency =
          page != nullptr ? &page->rows : &graph(step.map).by(side_of(step.map), workers);
    }
    launch.slots = call.slots_for(
        step, [&](ir::Map map) { return graph(map).degrees(side_of(map), workers).data(); });
    for (const auto& [value, offset] : compiled.needs.offsets) {
      const ir::Node& node = program[value];
      (is_total(node.op) ? launch.totals : launch.scatters)
          .push_back({call.data_of(value), node.type.dtype, call.items(node.type.domain),
                      node.type.size(), offset});
    }
    return launch;
  }

  std::vector<CompiledStep> steps_;
  ir::Cost cost_ = 0;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<cache::KernelCache> cache, const cpu::Target& target)
      : cache_(std::move(cache)), target_(target) {}

  [[nodiscard]] plan::Prices prices() const override { return cpu::kPrices; }

  [[nodiscard]] std::shared_ptr<const Kernels> compile(const plan::Plan& plan) const override {
    return std::make_shared<CpuKernels>(plan, *cache_, target_);
  }

  [[nodiscard]] std::string listing(const plan::Plan& plan, Listing kind) const override {
    std::string text;
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
      const kernel::Kernel kernel = cpu::schedule(plan, plan.steps[i], target_).kernel;
      text += cat(kind == Listing::Source ? "; " : "# ", title_of(plan, i), "\n");
      if (kind == Listing::Kernel) {
        text += to_string(kernel);
        continue;
      }
      const std::string source = cpu::print_llvm(kernel, target_);
      text += kind == Listing::Source ? source : cache_->toolchain().assembly(source);
    }
    return text;
  }

 private:
  std::shared_ptr<cache::KernelCache> cache_;
  cpu::Target target_;
};

}  // namespace

std::shared_ptr<const Backend> make_cpu_backend(std::shared_ptr<cache::KernelCache> cache,
                                                const cpu::Target& target) {
  return std::make_shared<CpuBackend>(std::move(cache), target);
}

}  // namespace tiga::runtime
