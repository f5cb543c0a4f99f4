// The kernel's side of the ABI: its arguments as registers, and a place for all that it reads and
// writes.
#pragma once

#include "cpu/abi.h"
#include "cpu/frame.h"
#include "cpu/schedule.h"
#include "kernel/goals.h"

namespace tiga::cpu {

class Ports {
 public:
  /// Declares the kernel's parameters. The records that outlets take are entered in `needs`.
  Ports(kernel::Builder& builder, const ir::Program& program, const plan::Step& step, Needs& needs);

  /// A field of Arguments or of Work, by its offset.
  [[nodiscard]] Val argument(std::size_t offset, kernel::Type type = kernel::kIndex) const {
    return field(arguments_, offset, type);
  }
  [[nodiscard]] Val work(std::size_t offset, kernel::Type type = kernel::kIndex) const {
    return field(work_, offset, type);
  }

  [[nodiscard]] Topology topology() const;
  [[nodiscard]] std::map<ir::Value, Place> reads() const;

  /// The array that the step writes `value` to, or absent.
  [[nodiscard]] Val array_of(ir::Value value) const;
  /// For a goal that does not end rows, of the items from `first` on.
  [[nodiscard]] Outlet item_outlet(const Goal& goal, const Yield& yield, Val first) const;

 private:
  [[nodiscard]] Val field(Val record, std::size_t offset, kernel::Type type) const;
  [[nodiscard]] Val slot_field(std::size_t slot, std::size_t offset, kernel::Type type) const;
  kernel::Builder& b_;
  const ir::Program& program_;
  const plan::Step& step_;
  Needs& needs_;
  Val arguments_, work_;
};

}  // namespace tiga::cpu
