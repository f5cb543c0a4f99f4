// A plan whose steps have been compiled. It runs on graphs of any size, from any number of threads.
#pragma once

#include <iosfwd>

#include "cpu/launch.h"
#include "graph/graph.h"
#include "rewrite/context.h"
#include "runtime/host.h"
#include "runtime/kernel_cache.h"

namespace tiga::runtime {

/// How to compile.
struct Settings {
  std::shared_ptr<KernelCache> cache;
  cpu::Target target;
  rewrite::Options rewrites;
  /// Receives the text of each stage, unless null.
  std::ostream* log = nullptr;
};

/// By relation.
using Graphs = std::span<const Graph* const>;

/// The size of each of the sets' domains. Throws if the graphs disagree about one.
std::vector<std::int64_t> sizes_of(const ir::Sets& sets, Graphs graphs);

class Executable {
 public:
  /// `program` is planned as it stands; `remarks` tell how it was rewritten.
  Executable(ir::Program program, Settings settings, std::vector<std::string> remarks = {});

  [[nodiscard]] const plan::Plan& plan() const { return plan_; }
  [[nodiscard]] const ir::Program& program() const { return plan_.program; }
  [[nodiscard]] const std::vector<std::string>& remarks() const { return remarks_; }

  /// Whether a call is over within microseconds.
  [[nodiscard]] bool is_brief(std::span<const std::int64_t> sizes) const;

  /// `sizes` is from `sizes_of`. Each input has an item for each of its domain's.
  void run(Graphs graphs, std::span<const std::int64_t> sizes, std::span<const cpu::Slot> inputs,
           Host& host) const;

  enum class Listing : std::uint8_t { Kernel, Llvm, Assembly };
  /// Every step's code. It is made again for the asking, rather than kept.
  [[nodiscard]] std::string listing(Listing kind) const;

 private:
  struct CompiledStep {
    std::shared_ptr<const Code> code;
    cpu::Needs needs;
    /// The temporaries that no later step reads.
    std::vector<ir::Value> releases;
  };
  class Call;

  plan::Plan plan_;
  Settings settings_;
  std::vector<std::string> remarks_;
  std::vector<CompiledStep> steps_;
  ir::Cost cost_ = 0;
};

}  // namespace tiga::runtime
