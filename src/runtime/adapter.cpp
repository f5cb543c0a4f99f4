#include "runtime/adapter.h"

namespace tiga::runtime {
namespace {

class AdaptedKernels final : public Kernels {
 public:
  AdaptedKernels(const std::shared_ptr<const Kernels>& device, Adapter::Run run)
      : device_(std::dynamic_pointer_cast<const DeviceKernels>(device)), run_(run) {
    invariant(device_ != nullptr, "only a device's kernels run in portions");
  }

  [[nodiscard]] bool is_brief(std::span<const std::int64_t> /*sizes*/) const override {
    return false;
  }
  void run(Call& call) const override { run_(call, *device_); }

 private:
  std::shared_ptr<const DeviceKernels> device_;
  Adapter::Run run_;
};

}  // namespace

std::shared_ptr<const Kernels> Adapter::compile(const plan::Plan& plan) const {
  return std::make_shared<AdaptedKernels>(device_->compile(plan), run_);
}

}  // namespace tiga::runtime
