#include "api/host.h"

#include <cstdlib>
#include <iostream>

#include "api/system_toolchain.h"
#include "runtime/cpu_backend.h"
#include "support/memory.h"

// Declared here, since clang-tidy cannot find GCC's <omp.h>.
extern "C" int omp_get_max_threads();

namespace tiga::api {
namespace {

std::string_view environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

}  // namespace

// Nothing interrupts a call, so the clock is not read.
Workers openmp_workers() { return {.threads = omp_get_max_threads(), .next_check = {}}; }

runtime::Settings host_settings() {
  static const auto backend = runtime::make_cpu_backend(
      std::make_shared<cache::KernelCache>(system_toolchain(), cache::default_directory()),
      host_target());
  const std::string_view debug = environment("TIGA_DEBUG");
  return {.backend = backend,
          .rewrites = {.split_sums = environment("TIGA_SPLIT_LINEAR") != "0"},
          .log = debug.empty() || debug == "0" ? nullptr : &std::cerr};
}

void* ArrayHost::output(std::size_t index, const ir::Type& /*type*/, std::int64_t /*items*/) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it was given as writable
  return const_cast<void*>(results_[index].data());
}

std::shared_ptr<void> ArrayHost::temporary(std::int64_t bytes) { return allocate_array(bytes); }

}  // namespace tiga::api
