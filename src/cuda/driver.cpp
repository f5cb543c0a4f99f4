#include "cuda/driver.h"

#include "support/error.h"

namespace tiga::cuda {

Driver::Driver(const std::string& path)
    : library(path, "the CUDA driver", "install NVIDIA's driver, or keep the graph on the CPU") {
  check(init(0), "to start");
}

void Driver::check(int result, std::string_view doing) const {
  if (result == 0) return;
  const char* text = nullptr;
  error_string(result, &text);
  const std::string problem =
      cat("CUDA failed ", doing, ": ", text == nullptr ? "unknown error" : text, " (error ", result,
          ")");
  if (result == kOutOfMemory)
    fail(ErrorKind::Memory, problem, "; free some, with torch.cuda.empty_cache() say");
  fail(ErrorKind::Device, problem,
       "; the cause may be an earlier kernel, which CUDA_LAUNCH_BLOCKING=1 shows");
}

}  // namespace tiga::cuda
