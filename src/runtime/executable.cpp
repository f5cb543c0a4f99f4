#include "runtime/executable.h"

#include <algorithm>
#include <cstring>
#include <ostream>

#include "cpu/llvm_printer.h"
#include "support/error.h"
#include "support/memory.h"

namespace tiga::runtime {
namespace {

using ir::Value;

Side side_of(ir::Map map) { return map.end == ir::End::Src ? Side::Src : Side::Dst; }

}  // namespace

std::vector<std::int64_t> sizes_of(const ir::Sets& sets, Graphs graphs) {
  invariant(graphs.size() == sets.relations.size(), "one graph is needed for each relation");
  std::vector<std::int64_t> sizes(sets.domains.size(), -1);
  sizes[ir::kUniform.index()] = 1;
  const auto bind = [&](ir::Domain domain, std::int64_t size) {
    const std::int64_t before = std::exchange(sizes[domain.index()], size);
    if (before >= 0 && before != size) {
      fail(ErrorKind::Value, "the set '", sets.name(domain), "' has ", before,
           " items in one place and ", size, " in another; pass graphs whose sizes fit together");
    }
  };
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    const ir::Relation& relation = sets.relations[i];
    invariant(graphs[i]->index_type() == relation.index_type, "a graph has another index type");
    bind(relation.edges, graphs[i]->num_edges());
    bind(relation.src, graphs[i]->num(Side::Src));
    bind(relation.dst, graphs[i]->num(Side::Dst));
  }
  invariant(std::ranges::min(sizes) >= 0, "no graph gives a set its size");
  return sizes;
}

/// The state of one run.
class Executable::Call {
 public:
  Call(const Executable& executable, Graphs graphs, std::span<const std::int64_t> sizes,
       std::span<const cpu::Slot> inputs, Host& host)
      : plan_(executable.plan_),
        graphs_(graphs),
        sizes_(sizes),
        inputs_(inputs),
        host_(host),
        arrays_(plan_.program) {}

  /// Adds a step to those that `run` will take together.
  void prepare(const plan::Step& step, const CompiledStep& compiled) {
    cpu::Launch& launch = launches_.emplace_back(
        cpu::Launch{.entry = reinterpret_cast<cpu::Entry>(compiled.code->entry()),
                    .needs = &compiled.needs,
                    .items = sizes_[step.domain.index()]});
    if (step.kind == plan::StepKind::Traversal) {
      launch.adjacency = &graph(step.map).by(side_of(step.map), host_.workers());
    }
    launch.slots.reserve(step.reads.size() + step.writes.size());
    for (const Value value : step.reads) launch.slots.push_back(read(value));
    for (const Value value : step.writes) {
      const ir::Node& node = plan_.program[value];
      void* data = allocate(value);
      if (is_total(node.op) || step.scatters(node)) {
        (is_total(node.op) ? launch.totals : launch.scatters)
            .push_back({data, node.type.dtype, items(node.type), node.type.size(),
                        compiled.needs.offsets.at(value)});
      }
      launch.slots.push_back({data});
    }
    releases_.insert(releases_.end(), compiled.releases.begin(), compiled.releases.end());
  }

  void run() {
    cpu::launch(launches_, host_.workers());
    launches_.clear();
    for (const Value value : std::exchange(releases_, {})) arrays_[value] = {};
  }

  /// Each output is its own array, even where two are the same value.
  void copy_repeated_outputs() {
    const std::vector<Value>& outputs = plan_.program.outputs();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (plan_.output_of(outputs[i]) == i) continue;
      const ir::Type& type = plan_.program.type(outputs[i]);
      void* copy = host_.output(i, type, items(type));
      const std::int64_t bytes = items(type) * type.bytes();
      if (bytes > 0) std::memcpy(copy, arrays_[outputs[i]].data, bytes);
    }
  }

 private:
  struct Array {
    void* data = nullptr;
    std::shared_ptr<void> owner;
  };

  [[nodiscard]] const Graph& graph(ir::Map map) const { return *graphs_[map.relation.index()]; }
  [[nodiscard]] std::int64_t items(const ir::Type& type) const {
    return sizes_[type.domain.index()];
  }

  [[nodiscard]] cpu::Slot read(Value value) const {
    const ir::Node& node = plan_.program[value];
    if (node.op == ir::Op::Input) return inputs_[node.attrs.index];
    if (node.op != ir::Op::Degree) return {arrays_[value].data};
    return {graph(node.attrs.map).degrees(side_of(node.attrs.map), host_.workers()).data()};
  }

  void* allocate(Value value) {
    const ir::Type& type = plan_.program.type(value);
    require_memory(items(type), type.bytes(), "a result", "use fewer features, or a smaller graph");
    Array& array = arrays_[value];
    if (const std::optional<std::size_t> output = plan_.output_of(value)) {
      array.data = host_.output(*output, type, items(type));
    } else {
      array.owner = host_.temporary(items(type) * type.bytes());
      array.data = array.owner.get();
    }
    return array.data;
  }

  const plan::Plan& plan_;
  Graphs graphs_;
  std::span<const std::int64_t> sizes_;
  std::span<const cpu::Slot> inputs_;
  Host& host_;
  ir::PerValue<Array> arrays_;
  std::vector<cpu::Launch> launches_;
  std::vector<Value> releases_;
};

Executable::Executable(ir::Program program, Settings settings, std::vector<std::string> remarks)
    : plan_(plan::make_plan(std::move(program))),
      settings_(std::move(settings)),
      remarks_(std::move(remarks)) {
  if (settings_.log != nullptr) {
    *settings_.log << "== plan\n"
                   << to_string(plan_) << listing(Listing::Kernel) << listing(Listing::Llvm);
  }
  for (const plan::Step& step : plan_.steps) {
    cpu::Schedule schedule = cpu::schedule(plan_, step, settings_.target);
    cost_ += schedule.needs.cost;
    steps_.push_back({settings_.cache->get(cpu::print_llvm(schedule.kernel, settings_.target)),
                      std::move(schedule.needs),
                      {}});
  }
  ir::PerValue<bool> read_later(plan_.program);
  for (std::size_t i = steps_.size(); i-- > 0;) {
    for (const Value value : plan_.steps[i].reads) {
      if (!std::exchange(read_later[value], true) && !plan_.output_of(value)) {
        steps_[i].releases.push_back(value);
      }
    }
  }
}

bool Executable::is_brief(std::span<const std::int64_t> sizes) const {
  return !cpu::is_worth_threads(2 * cost_ * static_cast<ir::Cost>(std::ranges::max(sizes)));
}

void Executable::run(Graphs graphs, std::span<const std::int64_t> sizes,
                     std::span<const cpu::Slot> inputs, Host& host) const {
  invariant(inputs.size() == program().inputs().size(), "wrong number of inputs");
  Call call(*this, graphs, sizes, inputs, host);
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    call.prepare(plan_.steps[i], steps_[i]);
    if (i + 1 == steps_.size() || !plan_.steps[i + 1].is_sweep) call.run();
  }
  call.copy_repeated_outputs();
}

std::string Executable::listing(Listing kind) const {
  std::string text;
  for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
    const kernel::Kernel kernel = cpu::schedule(plan_, plan_.steps[i], settings_.target).kernel;
    text += cat(kind == Listing::Llvm ? "; " : "# ", title_of(plan_, i), "\n");
    if (kind == Listing::Kernel) {
      text += to_string(kernel);
      continue;
    }
    const std::string source = cpu::print_llvm(kernel, settings_.target);
    text += kind == Listing::Llvm ? source : settings_.cache->toolchain().assembly(source);
  }
  return text;
}

}  // namespace tiga::runtime
