// A kind of device: how a plan is compiled for it, and how the result is launched.
#pragma once

#include <memory>

#include "graph/mirrored.h"
#include "graph/pages.h"
#include "kernel/row_copy.h"
#include "runtime/call.h"

namespace tiga::runtime {

using kernel::RowCopy;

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

/// Some of a step's work: rows of a traversal, or items of a map.
struct Portion {
  const Adjacency* rows = nullptr;
  /// The number of a map's items, or of the nodes that the rows' neighbours are among.
  std::int64_t items = 0;
  /// The graph's number for row 0.
  std::int64_t first_row = 0;
  /// Whether an earlier portion has left something in those results to add to.
  bool adds_totals = false, adds_scatters = false;
  /// The rows are either a page's, or will be used again and have a mirror.
  const Page* page = nullptr;
  const Mirror* mirror = nullptr;
};

/// Those of a device, with what it takes to run them a portion at a time.
class DeviceKernels : public Kernels {
 public:
  /// The steps [first, end), of which all but the first are sweeps.
  virtual void run_portion(Call& call, std::size_t first, std::size_t end,
                           const Portion& portion) const = 0;

  /// Whether the kernels cannot use the CPU's memory.
  [[nodiscard]] virtual bool is_apart() const = 0;
  /// Each address is in the kernels' memory or the CPU's. The copy is complete on return.
  virtual void copy(Call& call, void* to, const void* from, std::int64_t bytes) const = 0;

  /// The same indices in the kernels' memory, where all that the next two take must be.
  [[nodiscard]] virtual IndexSpan resident(Call& call, const Mirrored<IndexArray>& ids) const = 0;
  virtual void take_rows(Call& call, const RowCopy& rows) const = 0;
  virtual void add_rows(Call& call, const RowCopy& rows) const = 0;
};

class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual plan::Prices prices() const = 0;
  /// Whether its graphs are parts, whose programs exchange halos.
  [[nodiscard]] virtual bool is_split() const { return false; }
  [[nodiscard]] virtual std::shared_ptr<const Kernels> compile(const plan::Plan& plan) const = 0;
  /// Every step's code. It is made again for the asking, rather than kept.
  [[nodiscard]] virtual std::string listing(const plan::Plan& plan, Listing kind) const = 0;
};

}  // namespace tiga::runtime
