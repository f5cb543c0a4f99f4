#include "runtime/cuda_module.h"

#include "cuda/bands.h"
#include "cuda/printer.h"
#include "cuda/sources.h"
#include "support/text.h"

namespace tiga::runtime {
namespace {

std::string cuda_name_of(std::size_t step, std::size_t kernel) {
  return cat("step_", step, kernel == 0 ? "" : "_ends");
}

}  // namespace

CudaStep::CudaStep(const plan::Plan& plan, const plan::Step& step, const cuda::Target& target,
                   bool allows_bands) {
  const auto division = allows_bands ? cuda::divide_features(plan.program, step) : std::nullopt;
  by_bands = division.has_value();
  if (!division) {
    kernels.push_back(cuda::schedule(plan, step, target));
  } else if (plan.program.sets().relation(step.map).form == ir::Form::Stencil) {
    kernels.push_back(cuda::schedule_stencil(plan, step, target, *division));
  } else {
    kernels.push_back(cuda::schedule_pairs(plan, step, target, *division));
    kernels.push_back(cuda::schedule_ends(plan, step, target));
  }
}

CudaModule::CudaModule(const plan::Plan& plan, const cuda::Target& target,
                       const std::set<std::size_t>* listed)
    : source(cuda::sources::prelude()) {
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    if (plan.steps[i].kind == plan::StepKind::Exchange) continue;
    if (listed != nullptr && !listed->contains(i)) continue;
    CudaStep step(plan, plan.steps[i], target, listed == nullptr);
    if (step.by_bands) by_bands.insert(i);
    source += cat("\n// ", title_of(plan, i), '\n');
    for (auto& [kernel, its_needs] : step.kernels) {
      source += cuda::print_cuda(kernel, cuda_name_of(i, needs[i].size()), its_needs.threads,
                                 its_needs.resident_threads);
      needs[i].push_back(std::move(its_needs));
    }
  }
}

LoadedModule::LoadedModule(const CudaModule& module, const cuda::Device& device)
    : code(device.cache().get(module.source)), by_bands(module.by_bands) {
  for (const auto& [step, needs] : module.needs) {
    for (std::size_t i = 0; i < needs.size(); ++i)
      entries[step].emplace_back(device, code->entry(cuda_name_of(step, i).c_str()), needs[i]);
  }
}

}  // namespace tiga::runtime
