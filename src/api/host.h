// What a C++ program lends the pipeline, in the place of PyTorch: threads, memory and a compiler.
#pragma once

#include "runtime/executable.h"
#include "tiga/array.h"

namespace tiga::api {

/// As many threads as OpenMP would give the caller.
Workers openmp_workers();

/// For this processor, with the process's kernel cache and what its environment asks for.
runtime::Settings host_settings();

/// Serves a call whose results have been checked against its program.
class ArrayHost final : public runtime::Host {
 public:
  explicit ArrayHost(std::span<const v1::MutableArray> results) : results_(results) {}

  void* output(std::size_t index, const ir::Type& type, std::int64_t items) override;
  std::shared_ptr<void> temporary(std::int64_t bytes) override;
  const Workers& workers() override { return workers_; }

 private:
  std::span<const v1::MutableArray> results_;
  Workers workers_ = openmp_workers();
};

}  // namespace tiga::api
