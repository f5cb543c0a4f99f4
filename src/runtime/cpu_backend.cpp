#include "runtime/cpu_backend.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <typeinfo>
#include <utility>

#include "cpu/bands.h"
#include "cpu/fold_order.h"
#include "cpu/launch.h"
#include "cpu/launch_bands.h"
#include "cpu/launch_listing.h"
#include "cpu/launch_walk.h"
#include "cpu/llvm_printer.h"
#include "cpu/row_copy.h"
#include "cpu/walk.h"
#include "graph/graph.h"
#include "plan/sweeps.h"
#include "runtime/listed_steps.h"
#include "support/error.h"
#include "support/lazy.h"
#include "support/memory.h"
#include "support/text.h"

namespace tiga::runtime {
namespace {

using ir::Value;

/// Wide results of more bytes than this fall out of the caches on a walk. At 25 MB a sum takes
/// twice as long that way as after a sort.
constexpr std::int64_t kMostWalkedBytes = std::int64_t{4} << 20;
/// Up to this many bytes a row, results are narrow: reading their terms by row would waste most of
/// each cache line.
constexpr std::int64_t kNarrowRow = 32;
/// On fewer edges than this, even finding the rows of a sorted index costs more than it saves.
constexpr std::int64_t kFewEdges = 4096;
/// The edges of an implicit graph that are listed at once. With an eighth of this, threads fault
/// on the same fresh huge pages of a result, and short rows of 16 features take twice as long.
constexpr std::int64_t kWindowEdges = std::int64_t{1} << 20;

/// The bytes of all the reductions of one row.
std::int64_t reduced_bytes(const ir::Program& program, const plan::Step& step) {
  std::int64_t bytes = 0;
  for (const Value value : step.computes) {
    if (program[value].op == ir::Op::Reduce) bytes += program.type(value).bytes();
  }
  return bytes;
}

const IndexGraph* as_index(const AnyGraph& graph) {
  return typeid(graph) == typeid(IndexGraph) ? &dynamic_cast<const IndexGraph&>(graph) : nullptr;
}

const Adjacency& rows_of(const Call& call, ir::Map map) {
  const Workers& workers = call.host().workers();
  if (const IndexGraph* index = as_index(call.graph(map))) return index->rows(workers);
  return dynamic_cast<const Graph&>(call.graph(map)).by(side_of(map), workers);
}

const IndexArray& degrees_of(const Call& call, ir::Map map) {
  const Workers& workers = call.host().workers();
  if (const IndexGraph* index = as_index(call.graph(map))) return index->degrees(workers);
  if (const auto* implicit = dynamic_cast<const ImplicitGraph*>(&call.graph(map)))
    return implicit->degrees(side_of(map));
  return dynamic_cast<const Graph&>(call.graph(map)).degrees(side_of(map), workers);
}

void require_results(const Call& call, const plan::Step& step) {
  for (const Value value : step.writes) {
    const ir::Type& type = call.plan().program.type(value);
    require_memory(call.items(type.domain), type.bytes(), "a result",
                   "use fewer features, or a smaller graph");
  }
}

std::vector<cpu::Slot> slots_for(Call& call, const plan::Step& step) {
  return call.slots_for(step, [&](ir::Map map) { return degrees_of(call, map).data(); });
}

struct CompiledStep {
  std::shared_ptr<const cache::Code> code;
  cpu::Entry entry;
  cpu::Needs needs;
};

Portion all_of(const Call& call, const plan::Step& step) {
  if (step.kind == plan::StepKind::Map) return {.items = call.items(step.domain)};
  return {&rows_of(call, step.map), call.graph(step.map).num(side_of(step.map.opposite()))};
}

cpu::Launch prepare(Call& call, const plan::Step& step, const CompiledStep& compiled,
                    const Portion& portion) {
  require_results(call, step);
  cpu::Launch launch{.entry = compiled.entry,
                     .needs = &compiled.needs,
                     .adjacency = portion.rows,
                     .items = portion.items,
                     .first_row = portion.first_row,
                     .adds_totals = portion.adds_totals,
                     .adds_scatters = portion.adds_scatters,
                     .page = portion.page};
  launch.slots = slots_for(call, step);
  for (const auto& [value, offset] : compiled.needs.offsets) {
    const ir::Node& node = call.plan().program[value];
    const bool totals = is_total(node.op);
    (totals ? launch.totals : launch.scatters)
        .push_back({call.data_of(value), node.type.dtype, totals ? 1 : portion.items,
                    node.type.size(), offset});
  }
  return launch;
}

void walk(Call& call, const plan::Step& step, const CompiledStep& compiled,
          const IndexGraph& graph) {
  require_results(call, step);
  cpu::Walk walk{compiled.entry, &compiled.needs, slots_for(call, step), &graph};
  std::vector<std::shared_ptr<void>> temporaries;
  const std::int64_t rows = call.items(step.domain);
  const std::int64_t copies = cpu::copies_for(compiled.needs, graph);
  for (std::int64_t copy = 0; copy < copies; ++copy) {
    for (const auto& [value, row_bytes] : compiled.needs.partials) {
      if (copy == 0 && std::ranges::binary_search(step.writes, value)) {
        walk.partials.push_back(call.data_of(value));
        continue;
      }
      require_memory(rows, row_bytes, "a result", "use fewer features, or a smaller graph");
      walk.partials.push_back(
          temporaries.emplace_back(call.host().temporary(rows * row_bytes)).get());
    }
  }
  cpu::launch(walk, call.host().workers());
}

/// A step has kernels that go by row, that walk and that go by bands, each compiled on first need.
class CpuKernels final : public DeviceKernels {
 public:
  CpuKernels(const plan::Plan& plan, std::shared_ptr<cache::KernelCache> cache,
             const cpu::Target& target)
      : cache_(std::move(cache)), target_(target), steps_(plan.steps.size()) {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      cost_ += steps_[i].cost = cpu::cost_of(plan.program, plan.steps[i]);
      steps_[i].can_walk = goes_row_by_row(plan.program, plan.steps[i]);
      steps_[i].suits_bands = cpu::suits_bands(plan.program, plan.steps[i]);
      steps_[i].folds = {plan.program, plan.steps[i]};
      steps_[i].reduced_bytes = reduced_bytes(plan.program, plan.steps[i]);
    }
  }

  [[nodiscard]] bool is_brief(std::span<const std::int64_t> sizes) const override {
    return !cpu::is_worth_threads(2 * cost_ * static_cast<ir::Cost>(std::ranges::max(sizes)));
  }

  void run(Call& call) const override {
    const std::vector<plan::Step>& steps = call.plan().steps;
    for (std::size_t first = 0, end = 0; first < steps.size(); first = end) {
      end = call.plan().end_of_sweeps(first);
      run_sweeps(call, first, end);
    }
    call.copy_repeated_outputs(
        [](void* to, const void* from, std::int64_t bytes) { std::memcpy(to, from, bytes); });
  }

  void run_portion(Call& call, std::size_t first, std::size_t end,
                   const Portion& portion) const override {
    const plan::Plan& plan = call.plan();
    std::vector<cpu::Launch> sweeps;
    for (std::size_t i = first; i < end; ++i) {
      if (plan.steps[i].is_rival && !portion.rows->is_local) {
        cpu::launch(std::exchange(sweeps, {}), call.host().workers());
      }
      sweeps.push_back(prepare(call, plan.steps[i], by_row(call, i), portion));
    }
    cpu::launch(sweeps, call.host().workers());
  }

  [[nodiscard]] bool is_apart() const override { return false; }
  void copy(Call& /*call*/, void* to, const void* from, std::int64_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

  [[nodiscard]] IndexSpan resident(Call& /*call*/, const Mirrored<IndexArray>& ids) const override {
    return ids.original;
  }
  void take_rows(Call& call, const RowCopy& rows) const override {
    cpu::take_rows(rows, call.host().workers());
  }
  void add_rows(Call& call, const RowCopy& rows) const override {
    cpu::add_rows(rows, call.host().workers());
  }

 private:
  struct StepKernels {
    bool can_walk = false, suits_bands = false;
    std::int64_t reduced_bytes = 0;
    ir::Cost cost = 0;
    cpu::EdgeFolds folds;
    /// For each choice of ordered folds.
    std::array<Lazy<CompiledStep>, 3> by_row;
    Lazy<CompiledStep> walking, by_bands;
  };

  void run_sweeps(Call& call, std::size_t first, std::size_t end) const {
    const plan::Plan& plan = call.plan();
    const IndexGraph* index =
        steps_[first].can_walk ? as_index(call.graph(plan.steps[first].map)) : nullptr;
    if (index != nullptr && walks(*index, std::span(steps_).subspan(first, end - first))) {
      for (std::size_t i = first; i < end; ++i) {
        const auto make = [&] { return compile(cpu::schedule_walk(plan, plan.steps[i], target_)); };
        walk(call, plan.steps[i], steps_[i].walking.get(make), *index);
        call.release_after(i);
      }
      return;
    }
    if (const ImplicitGraph* graph = implicit_graph_of(call, plan.steps[first])) {
      for (std::size_t i = first; i < end; ++i) {
        require_results(call, plan.steps[i]);  // before anything is made for each row
        if (!run_bands(call, i, *graph) && !run_listing(call, i, *graph))
          run_windows(call, i, *graph);
      }
    } else {
      run_portion(call, first, end, all_of(call, plan.steps[first]));
    }
    for (std::size_t i = first; i < end; ++i) call.release_after(i);
  }

  /// Returns whether the step and the graph suit bands.
  bool run_bands(Call& call, std::size_t index, const ImplicitGraph& graph) const {
    const plan::Plan& plan = call.plan();
    const plan::Step& step = plan.steps[index];
    if (graph.options().window > 0 || !steps_[index].suits_bands) return false;
    if (!steps_[index].folds.all_ordered(cpu::ordered_folds_of(graph))) return false;
    invariant(
        (plan.program.sets().relation(step.map).form == ir::Form::Stencil) == (graph.axes() > 0),
        "a program is for another form of graph");
    const cpu::Bands bands(graph, side_of(step.map), extras_for(plan.program, {&step, 1}));
    if (!bands.pay(steps_[index].cost)) return false;
    const CompiledStep& compiled = steps_[index].by_bands.get(
        [&] { return compile(cpu::schedule_bands(plan, step, target_)); });
    read_offsets_from(call, {&step, 1}, nullptr);  // each band brings its own
    bands.launch(prepare(call, step, compiled, {}), call.host().workers());
    return true;
  }

  /// Returns whether the step is on a stencil, and can take its chunks in any order.
  bool run_listing(Call& call, std::size_t index, const ImplicitGraph& graph) const {
    const ir::Program& program = call.plan().program;
    const plan::Step& step = call.plan().steps[index];
    if (graph.options().window > 0 || graph.axes() == 0) return false;
    const CompiledStep& compiled = by_row(call, index);
    if (compiled.needs.whole_rows() || compiled.needs.spill_record > 0) return false;
    const auto offsets =
        std::ranges::find(step.reads, ir::Op::Offset, [&](Value x) { return program[x].op; });
    read_offsets_from(call, {&step, 1}, nullptr);  // each chunk brings its own
    cpu::launch_listing(graph, side_of(step.map), extras_for(program, {&step, 1}),
                        offsets - step.reads.begin(), prepare(call, step, compiled, {}),
                        call.host().workers());
    return true;
  }

  void run_windows(Call& call, std::size_t index, const ImplicitGraph& graph) const {
    const plan::Step& step = call.plan().steps[index];
    const Side side = side_of(step.map);
    const Extras extras = extras_for(call.plan().program, {&step, 1});
    const std::int64_t rows = graph.num(side);
    // There is always a window, so that the results exist.
    for (std::int64_t first = 0, end = -1; end < rows; first = end) {
      end = rows == 0 ? 0 : graph.end_of_window(side, first, kWindowEdges);
      const Window window = list_window(graph, side, first, end, extras, call.host().workers());
      read_offsets_from(call, {&step, 1}, window.offsets.data());
      run_portion(call, index, index + 1,
                  {&window.rows, graph.num(opposite(side)), first, first > 0, first > 0});
    }
  }

  /// Whether walking beats finding the rows. The threads have no say, since rounding may differ.
  static bool walks(const IndexGraph& graph, std::span<const StepKernels> sweeps) {
    const std::int64_t row_bytes =
        std::ranges::max(sweeps | std::views::transform(&StepKernels::reduced_bytes));
    if (row_bytes == 0 || graph.num_edges() < kFewEdges) return true;
    if (graph.is_sorted()) return false;
    if (row_bytes <= kNarrowRow) return true;
    return row_bytes <= kMostWalkedBytes / graph.num(Side::Dst);
  }

  [[nodiscard]] const CompiledStep& by_row(const Call& call, std::size_t index) const {
    const plan::Step& step = call.plan().steps[index];
    const StepKernels& kernels = steps_[index];
    const ImplicitGraph* graph = implicit_graph_of(call, step);
    const cpu::OrderedFolds choice = graph == nullptr
                                         ? cpu::OrderedFolds::None
                                         : kernels.folds.least(cpu::ordered_folds_of(*graph));
    return kernels.by_row.at(static_cast<std::size_t>(choice)).get([&] {
      return compile(cpu::schedule(call.plan(), step, target_, kernels.folds.ordered(choice)));
    });
  }

  [[nodiscard]] CompiledStep compile(cpu::Schedule schedule) const {
    const auto code = cache_->get(cpu::print_llvm(schedule.kernel, target_));
    return {code, reinterpret_cast<cpu::Entry>(code->entry(cpu::kKernelSymbol)),
            std::move(schedule.needs)};
  }

  std::shared_ptr<cache::KernelCache> cache_;
  cpu::Target target_;
  std::vector<StepKernels> steps_;
  ir::Cost cost_ = 0;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<cache::KernelCache> cache, const cpu::Target& target)
      : cache_(std::move(cache)), target_(target) {}

  [[nodiscard]] plan::Prices prices() const override { return cpu::kPrices; }

  [[nodiscard]] std::shared_ptr<const Kernels> compile(const plan::Plan& plan) const override {
    return std::make_shared<CpuKernels>(plan, cache_, target_);
  }

  [[nodiscard]] std::string listing(const plan::Plan& plan, Listing kind) const override {
    std::string text;
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
      if (plan.steps[i].kind == plan::StepKind::Exchange) continue;
      const kernel::Kernel kernel = cpu::suits_bands(plan.program, plan.steps[i])
                                        ? cpu::schedule_bands(plan, plan.steps[i], target_).kernel
                                        : cpu::schedule(plan, plan.steps[i], target_).kernel;
      text += cat(kind == Listing::Source ? "; " : "# ", title_of(plan, i), "\n");
      if (kind == Listing::Kernel) {
        text += to_string(kernel);
        continue;
      }
      const std::string source = cpu::print_llvm(kernel, target_);
      text += kind == Listing::Source ? source : cache_->toolchain().assembly(source);
    }
    return text;
  }

 private:
  std::shared_ptr<cache::KernelCache> cache_;
  cpu::Target target_;
};

}  // namespace

std::shared_ptr<const Backend> make_cpu_backend(std::shared_ptr<cache::KernelCache> cache,
                                                const cpu::Target& target) {
  return std::make_shared<CpuBackend>(std::move(cache), target);
}

}  // namespace tiga::runtime
