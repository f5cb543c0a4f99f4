// What the extension borrows from PyTorch for one device. It does not link against torch: it calls
// the functions in the tuple that `tiga._host.tensors` defines, and tensors' Python methods.
#pragma once

#include <nanobind/nanobind.h>

#include "cuda/host.h"

namespace tiga::python {

void* data_of(nanobind::handle tensor);

/// A tensor's memory, which any thread may drop.
std::shared_ptr<void> memory_of(nanobind::object tensor);

/// The tensor that `memory_of` was given. It needs the GIL.
nanobind::handle tensor_behind(const std::shared_ptr<void>& memory);

/// Its members may be called with or without the GIL. The tuple must outlive it.
class Services final : public cuda::Host {
 public:
  explicit Services(const nanobind::tuple& functions) : functions_(functions) {}

  /// These four need the GIL.
  [[nodiscard]] bool is_for_gpu() const { return !functions_[2].is_none(); }
  [[nodiscard]] nanobind::object densify() const { return functions_[0]; }
  [[nodiscard]] int threads() const { return nanobind::cast<int>(functions_[1]()); }
  [[nodiscard]] nanobind::object new_empty(DType dtype) const {
    return functions_[3 + static_cast<std::size_t>(dtype)];
  }

  cuda::Handle stream() override;
  cuda::Memory allocate(std::int64_t bytes) override;
  cuda::Indices sorted_order(const cuda::Indices& keys) override;
  void prefix_sum(const cuda::Indices& counts) override;

  /// A view of indices that begin at memory from `allocate`. It needs the GIL.
  [[nodiscard]] static nanobind::object tensor_of(const cuda::Indices& indices);

 private:
  const nanobind::tuple& functions_;
};

}  // namespace tiga::python
