// A back end that runs a device's kernels in a way of its own, a portion at a time.
#pragma once

#include "runtime/backend.h"

namespace tiga::runtime {

class Adapter : public Backend {
 public:
  using Run = void (*)(Call&, const DeviceKernels&);

  Adapter(std::shared_ptr<const Backend> device, Run run) : device_(std::move(device)), run_(run) {}

  [[nodiscard]] plan::Prices prices() const override { return device_->prices(); }
  [[nodiscard]] std::shared_ptr<const Kernels> compile(const plan::Plan& plan) const override;
  [[nodiscard]] std::string listing(const plan::Plan& plan, Listing kind) const override {
    return device_->listing(plan, kind);
  }

 private:
  std::shared_ptr<const Backend> device_;
  Run run_;
};

}  // namespace tiga::runtime
