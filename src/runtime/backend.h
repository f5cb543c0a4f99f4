// A kind of device: how a plan is compiled for it, and how the result is launched.
#pragma once

#include <memory>

#include "graph/pages.h"
#include "runtime/call.h"

namespace tiga::runtime {

enum class Listing : std::uint8_t {
  Kernel,    ///< The loop-level IR.
  Source,    ///< What the toolchain is given.
  Assembly,  ///< What it makes of that.
};

/// The compiled steps of one plan.
class Kernels {
 public:
  Kernels() = default;
  Kernels(const Kernels&) = delete;
  Kernels& operator=(const Kernels&) = delete;
  virtual ~Kernels() = default;

  /// Whether `run` returns within microseconds, on domains of these sizes.
  [[nodiscard]] virtual bool is_brief(std::span<const std::int64_t> sizes) const = 0;
  virtual void run(Call& call) const = 0;
};

/// Those of a device, with what it takes to run them page by page.
class DeviceKernels : public Kernels {
 public:
  /// One step, with no further sweep. A traversal takes the rows of `page`, and a map has none.
  virtual void run_step(Call& call, std::size_t step, const Page* page) const = 0;

  /// Whether the kernels cannot use the CPU's memory.
  [[nodiscard]] virtual bool is_apart() const = 0;
  /// Each address is in the kernels' memory or the CPU's. The copy is complete on return.
  virtual void copy(Call& call, void* to, const void* from, std::int64_t bytes) const = 0;
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual plan::Prices prices() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const Kernels> compile(const plan::Plan& plan) const = 0;
  /// Every step's code. It is made again for the asking, rather than kept.
  [[nodiscard]] virtual std::string listing(const plan::Plan& plan, Listing kind) const = 0;
};

}  // namespace tiga::runtime
