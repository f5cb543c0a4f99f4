// One run of a plan: its graphs, and the arrays that pass from step to step.
#pragma once

#include <map>

#include "graph/any_graph.h"
#include "kernel/abi.h"
#include "plan/plan.h"
#include "runtime/host.h"
#include "support/function_ref.h"

namespace tiga::runtime {

/// By relation.
using Graphs = std::span<const AnyGraph* const>;

constexpr Side side_of(ir::Map map) { return map.end == ir::End::Src ? Side::Src : Side::Dst; }

/// For each step, the temporaries that no later step reads.
using Releases = std::vector<std::vector<ir::Value>>;
Releases releases_of(const plan::Plan& plan);

class Call {
 public:
  struct Arguments {
    Graphs graphs;
    /// By domain.
    std::span<const std::int64_t> sizes;
    /// Each has an item for each of its domain's.
    std::span<const kernel::Slot> inputs;
  };

  Call(const plan::Plan& plan, const Releases& releases, const Arguments& arguments, Host& host)
      : plan_(plan),
        releases_(releases),
        arguments_(arguments),
        host_(host),
        arrays_(plan.program) {}

  [[nodiscard]] const plan::Plan& plan() const { return plan_; }
  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] const AnyGraph& graph(ir::Map map) const {
    return *arguments_.graphs[map.relation.index()];
  }
  [[nodiscard]] std::int64_t items(ir::Domain domain) const {
    return arguments_.sizes[domain.index()];
  }

  [[nodiscard]] kernel::Slot input(std::size_t index) const { return arguments_.inputs[index]; }

  /// From now on steps read a value from this dense array, which `owner` keeps.
  void read_from(ir::Value value, const void* data, std::shared_ptr<void> owner = {}) {
    sources_[value] = {data, std::move(owner)};
  }
  /// Likewise for writing. A step may do both, where an input is an output too.
  void write_to(ir::Value value, void* data, std::shared_ptr<void> owner = {}) {
    arrays_[value] = {data, std::move(owner), true};
  }
  /// The arrays that a step reads, and then those for what it writes, made on first need.
  std::vector<kernel::Slot> slots_for(const plan::Step& step,
                                      FunctionRef<const void*(ir::Map)> degrees);
  /// The array of a value that a step writes.
  [[nodiscard]] void* data_of(ir::Value value) const { return arrays_[value].data; }
  /// The array of an input on nodes or of a written value, made on first need. It outlives its
  /// release.
  std::shared_ptr<void> share(ir::Value value);
  [[nodiscard]] const std::vector<ir::Value>& released_after(std::size_t step) const {
    return releases_[step];
  }
  void release_after(std::size_t step);

  /// Each output is its own array, even where two are the same value.
  void copy_repeated_outputs(
      FunctionRef<void(void* to, const void* from, std::int64_t bytes)> copy);

 private:
  struct Array {
    void* data = nullptr;
    std::shared_ptr<void> owner;
    bool exists = false;
    /// The size of a temporary, which another value may have after it.
    std::int64_t spare_bytes = 0;
  };

  void* allocate(ir::Value value);
  void reuse_spare(ir::Value value);

  const plan::Plan& plan_;
  const Releases& releases_;
  Arguments arguments_;
  Host& host_;
  ir::PerValue<Array> arrays_;
  /// What the last step released. The next takes any that fit, since fresh pages must be cleared.
  std::vector<Array> spares_;
  std::map<ir::Value, std::pair<const void*, std::shared_ptr<void>>> sources_;
};

}  // namespace tiga::runtime
