// Emits the instructions that compute a value inline, down to what is in memory. It is the same
// walk whether the lanes hold one item's features or one feature of several items; only loads
// differ.
#pragma once

#include "kernel/frame.h"

namespace tiga::kernel {

/// The lanes of the vectors to compute.
class Lanes {
 public:
  Lanes() = default;
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  virtual ~Lanes() = default;

  /// `gather` is the gather that the place is read through, or none. A value that is the same in
  /// every lane may come back as a scalar, here and from the evaluator.
  virtual Val load(ir::Value value, const Place& place, const View& view, ir::Value gather) = 0;
  /// The offset in its item of each lane's element.
  virtual Val offsets(const View& view) = 0;
  virtual Val look_up(const ir::Node& lookup, const View& view) = 0;
  virtual Val ids() = 0;
  /// `mask`, cleared in the lanes that hold no item.
  virtual Val where_valid(Val mask) = 0;

  /// An elementwise function, as the target computes it.
  virtual Val math(Math math, Vals operands) = 0;
  /// A fold of these terms that the target shares among its threads; otherwise absent.
  virtual Val fold(ir::Combine /*combine*/, const std::vector<Access>& /*terms*/) { return {}; }
  /// Tells the launcher that a check has failed, on the I64 `culprit`.
  virtual void report(ir::Fault fault, Val culprit, std::int64_t length) = 0;
};

class Evaluator {
 public:
  Evaluator(const Frame& frame, const Space& space, Lanes& lanes)
      : frame_(frame), space_(space), lanes_(lanes) {}

  Val evaluate(const Access& access, ir::Value gather = {});
  /// What a sink stores: if that is its own value, it is computed rather than loaded.
  Val evaluate(const Sink& sink);
  /// `combine(sum, evaluate(access))`, fusing a product into a sum. `sum` may be absent.
  Val accumulate(ir::Combine combine, Val sum, Access access);

 private:
  Val check(const ir::Node& node, std::span<const Access> operands);
  Val compute(const Access& access, ir::Value gather);
  [[nodiscard]] std::vector<Access> operands(const Access& access) const;

  const Frame& frame_;
  const Space& space_;
  Lanes& lanes_;
  std::map<std::pair<Access, ir::Value>, Val> known_;
};

}  // namespace tiga::kernel
