// The kernel's side of the ABI: its arguments as registers, and a place for all that it reads.
#pragma once

#include <map>

#include "cuda/abi.h"
#include "cuda/team.h"
#include "kernel/items.h"
#include "plan/plan.h"

namespace tiga::cuda {

class Ports {
 public:
  /// Declares the kernel's parameters.
  Ports(Builder& builder, const ir::Program& program, const plan::Step& step);

  /// An address, or else an index.
  [[nodiscard]] Val argument(Argument which) const;
  /// From one of a `Rule`'s arrays.
  [[nodiscard]] Val rule_entry(Argument array, Val index) const;
  [[nodiscard]] Val work_field(Val work, WorkField field) const;

  [[nodiscard]] Topology topology() const;
  [[nodiscard]] std::map<ir::Value, Place> reads() const;
  /// The array that the step writes `value` to, or absent.
  [[nodiscard]] Val array_of(ir::Value value) const;

 private:
  Builder& b_;
  const ir::Program& program_;
  const plan::Step& step_;
  Vals arguments_;
  /// By slot.
  Vals data_, strides_;
};

}  // namespace tiga::cuda
