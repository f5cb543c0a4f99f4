#include "cuda/device.h"

#include <algorithm>

#include "cuda/sources.h"
#include "support/error.h"

namespace tiga::cuda {
namespace {

/// Volta, the first whose lanes can wait for each other in groups.
constexpr int kOldest = 70;
/// Ampere.
constexpr int kFirstWithTf32 = 80;

class Module final : public cache::Code {
 public:
  Module(std::shared_ptr<const Context> context, const std::string& cubin)
      : context_(std::move(context)) {
    const Context::Scope scope(*context_);
    context_->driver().check(context_->driver().load_module(&handle_, cubin.data()),
                             "to load a kernel");
  }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() override { context_->unload(handle_); }

  [[nodiscard]] void* entry(const char* symbol) const override {
    const Context::Scope scope(*context_);
    Handle function = nullptr;
    context_->driver().check(context_->driver().function(&function, handle_, symbol),
                             "to load a kernel");
    return function;
  }

 private:
  std::shared_ptr<const Context> context_;
  Handle handle_ = nullptr;
};

class Compiler final : public cache::Toolchain {
 public:
  Compiler(std::shared_ptr<const Context> context, Nvrtc nvrtc, int architecture)
      : context_(std::move(context)), nvrtc_(std::move(nvrtc)), architecture_(architecture) {}

  [[nodiscard]] std::string identity() const override { return nvrtc_.identity(architecture_); }
  [[nodiscard]] std::string compile(const std::string& source) const override {
    return nvrtc_.compile(source, architecture_).cubin;
  }
  [[nodiscard]] std::shared_ptr<const cache::Code> load(const std::string& object) const override {
    return std::make_shared<Module>(context_, object);
  }
  [[nodiscard]] std::string assembly(const std::string& source) const override {
    return nvrtc_.compile(source, architecture_).ptx;
  }

 private:
  std::shared_ptr<const Context> context_;
  Nvrtc nvrtc_;
  int architecture_;
};

std::string capability(int architecture) { return cat(architecture / 10, '.', architecture % 10); }

}  // namespace

Context::Context(const std::string& driver_path, int ordinal) : driver_(driver_path) {
  driver_.check(driver_.device(&device_, ordinal), cat("to find device ", ordinal));
  driver_.check(driver_.retain_context(&handle_, device_), "to open the device");
}

int Context::attribute(int which) const {
  int value = 0;
  driver_.check(driver_.device_attribute(&value, which, device_), "to describe the device");
  return value;
}

std::string Context::name() const {
  std::array<char, 256> text{};
  driver_.check(driver_.device_name(text.data(), text.size(), device_), "to name the device");
  return text.data();
}

std::int64_t Context::memory() const {
  std::size_t bytes = 0;
  driver_.check(driver_.device_memory(&bytes, device_), "to describe the device");
  return static_cast<std::int64_t>(bytes);
}

// It fails only once the driver has shut down, and taken the module with it.
void Context::unload(Handle module) const noexcept {
  if (driver_.push_context(handle_) != 0) return;
  driver_.unload_module(module);
  Handle popped = nullptr;
  driver_.pop_context(&popped);
}

Context::Scope::Scope(const Context& context) : driver_(context.driver_) {
  driver_.check(driver_.push_context(context.handle_), "to select the device");
}

Context::Scope::~Scope() {
  Handle popped = nullptr;
  driver_.pop_context(&popped);
}

Device::Device(const std::string& driver_path, Nvrtc nvrtc, int ordinal,
               std::optional<std::filesystem::path> directory)
    : context_(std::make_shared<Context>(driver_path, ordinal)),
      architecture_((10 * context_->attribute(kCapabilityMajor)) +
                    context_->attribute(kCapabilityMinor)),
      multiprocessors_(context_->attribute(kMultiprocessorCount)),
      shared_bytes_(context_->attribute(kMaxSharedMemoryPerBlockOptIn)) {
  const std::string card =
      cat(context_->name(), " (compute capability ", capability(architecture_), ")");
  if (architecture_ < kOldest) {
    fail(ErrorKind::Device, card, " is not supported; use a card of ", capability(kOldest),
         " or later, or the CPU");
  }
  // A cubin also runs on later cards of the same major version.
  const std::vector<int> known = nvrtc.architectures();
  int compiled_for = 0;
  for (const int other : known) {
    if (other / 10 == architecture_ / 10 && other <= architecture_)
      compiled_for = std::max(compiled_for, other);
  }
  if (compiled_for == 0) {
    fail(ErrorKind::Device, card, " is not supported by NVRTC ", nvrtc.version(), ", which knows ",
         join(known, ", ", capability),
         "; install a PyTorch that is built for a CUDA version that knows this card");
  }
  description_ = cat(card, ", NVRTC ", nvrtc.version());
  cache_ = std::make_unique<cache::KernelCache>(
      std::make_shared<Compiler>(context_, std::move(nvrtc), compiled_for), std::move(directory));
}

Target Device::target(bool allowed) const {
  return {shared_bytes_, allowed && architecture_ >= kFirstWithTf32};
}

Handle Device::utility(Utility module, const char* name) const {
  const auto compile = [&] {
    return cache_->get(cat(
        sources::prelude(),
        std::array{sources::graph, sources::sums, sources::rows, sources::search, sources::implicit}
            .at(static_cast<std::size_t>(module))()));
  };
  return utilities_.at(static_cast<std::size_t>(module)).get(compile)->entry(name);
}

}  // namespace tiga::cuda
