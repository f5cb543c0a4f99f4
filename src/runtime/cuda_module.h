// The CUDA kernels of a plan: which schedule each step takes, their text, and the loaded code.
#pragma once

#include <map>
#include <set>

#include "cuda/launch.h"

namespace tiga::runtime {

/// The kernels of one step, in the order of running.
struct CudaStep {
  CudaStep(const plan::Plan& plan, const plan::Step& step, const cuda::Target& target,
           bool allows_bands);

  std::vector<cuda::Schedule> kernels;
  bool by_bands = false;
};

struct CudaModule {
  /// With `listed`, just those steps, and none by bands.
  CudaModule(const plan::Plan& plan, const cuda::Target& target,
             const std::set<std::size_t>* listed = nullptr);

  std::string source;
  /// By step, for those that have kernels.
  std::map<std::size_t, std::vector<cuda::Needs>> needs;
  std::set<std::size_t> by_bands;
};

struct LoadedModule {
  LoadedModule(const CudaModule& module, const cuda::Device& device);

  std::shared_ptr<const cache::Code> code;
  std::map<std::size_t, std::vector<cuda::Entry>> entries;
  std::set<std::size_t> by_bands;
};

}  // namespace tiga::runtime
