// One GPU: what it can do, and the code that has been loaded on it.
#pragma once

#include <array>

#include "cache/kernel_cache.h"
#include "cuda/driver.h"
#include "cuda/nvrtc.h"
#include "cuda/target.h"
#include "support/lazy.h"

namespace tiga::cuda {

/// A device's primary context, which the CUDA runtime, and so PyTorch, uses too.
class Context {
 public:
  Context(const std::string& driver_path, int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { driver_.release_context(device_); }

  [[nodiscard]] const Driver& driver() const { return driver_; }
  [[nodiscard]] int attribute(int which) const;
  [[nodiscard]] std::string name() const;
  /// In bytes.
  [[nodiscard]] std::int64_t memory() const;
  void unload(Handle module) const noexcept;

  /// Makes the context current on this thread for as long as it lives.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Driver& driver_;
  };

 private:
  Driver driver_;
  int device_ = 0;
  Handle handle_ = nullptr;
};

/// The hand-written modules, which are compiled when first needed.
enum class Utility : std::uint8_t { Graph, Sums, Rows, Search, Implicit };

class Device {
 public:
  /// Throws if the card is not supported. Without a `directory`, nothing is kept on disk.
  Device(const std::string& driver_path, Nvrtc nvrtc, int ordinal,
         std::optional<std::filesystem::path> directory);

  [[nodiscard]] const Context& context() const { return *context_; }
  /// The card's name, its compute capability and the compiler's version.
  [[nodiscard]] const std::string& description() const { return description_; }
  [[nodiscard]] std::int64_t multiprocessors() const { return multiprocessors_; }
  /// Tensor cores are used where they are `allowed` and the card has them.
  [[nodiscard]] Target target(bool allowed) const;

  [[nodiscard]] cache::KernelCache& cache() const { return *cache_; }
  [[nodiscard]] Handle utility(Utility module, const char* name) const;

 private:
  std::shared_ptr<const Context> context_;
  int architecture_;
  std::int64_t multiprocessors_, shared_bytes_;
  std::string description_;
  std::unique_ptr<cache::KernelCache> cache_;
  std::array<Lazy<std::shared_ptr<const cache::Code>>, 5> utilities_;
};

}  // namespace tiga::cuda
