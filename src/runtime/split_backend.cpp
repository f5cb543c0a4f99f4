#include "runtime/split_backend.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graph/split_graph.h"
#include "runtime/adapter.h"

namespace tiga::runtime {
namespace {

using ir::Op;
using ir::Value;
using Memory = std::shared_ptr<void>;

constexpr std::size_t kInterior = SplitGraph::kInterior, kBorder = SplitGraph::kBorder;

/// An array that may still be on its way.
struct Awaited {
  Memory memory;
  std::function<void()> complete;

  void* get() {
    if (complete) std::exchange(complete, {})();
    return memory.get();
  }
};

Memory from_row(const Memory& memory, std::int64_t row, const ir::Type& type) {
  return {memory, static_cast<std::byte*>(memory.get()) + (row * type.bytes())};
}

IndexSpan in_order(std::int64_t count) { return {nullptr, count, DType::I64}; }

class SplitRun {
 public:
  SplitRun(Call& call, const DeviceKernels& kernels)
      : call_(call),
        kernels_(kernels),
        plan_(call.plan()),
        program_(plan_.program),
        relation_(program_.sets().relations.at(0)),
        graph_(dynamic_cast<const SplitGraph&>(call.graph({ir::RelationId(0)}))),
        owned_(graph_.num(Side::Dst)),
        near_(graph_.near().original.size()) {}

  void run() {
    for (std::size_t first = 0, end = 0; first < plan_.steps.size(); first = end) {
      end = plan_.end_of_sweeps(first);
      const plan::Step& step = plan_.steps[first];
      step.kind == plan::StepKind::Exchange ? exchange(step.writes[0]) : compute(first, end);
      for (std::size_t i = first; i < end; ++i) {
        for (const Value value : call_.released_after(i)) copies_.erase(value);
        call_.release_after(i);
      }
    }
    for (const auto& [value, halo] : halos_) halo->get();
    for (const Value output : program_.outputs()) {
      if (is_copied(output)) call_.write_to(output, copies_.at(output)[kInterior].get());
    }
    call_.copy_repeated_outputs([&](void* to, const void* from, std::int64_t bytes) {
      kernels_.take_rows(call_, {from, to, in_order(1), DType::U8, bytes});
    });
  }

 private:
  using Halves = std::array<Awaited, 2>;

  [[nodiscard]] bool is_copied(Value value) const {
    return program_.type(value).domain == relation_.src;
  }

  void take(const void* from, IndexSpan indices, void* to, const ir::Type& type) const {
    kernels_.take_rows(call_, {from, to, indices, type.dtype, type.size()});
  }

  [[nodiscard]] Memory allocate(std::int64_t rows, const ir::Type& type) const {
    return graph_.transport().allocate(rows * type.bytes());
  }

  /// The Deliver of a value, if it has one.
  [[nodiscard]] Value delivery_of(Value value) const {
    const auto found = std::ranges::find_if(program_.nodes(), [&](const ir::Node& node) {
      return node.op == Op::Deliver && node.operands[0] == value;
    });
    return found == program_.nodes().end() ? Value() : Value(found - program_.nodes().begin());
  }

  /// The arrays of a value on the copies, made on first need. One that is only delivered is written
  /// straight into its delivery.
  Halves& halves_of(Value value) {
    const auto [place, is_new] = copies_.try_emplace(value);
    if (!is_new) return place->second;
    const ir::Type& type = program_.type(value);
    const auto reads_it = [&](const plan::Step& step) {
      return std::ranges::binary_search(step.reads, value);
    };
    const Value delivery = delivery_of(value);
    if (delivery && program_[value].op != Op::Input && !plan_.output_of(value) &&
        std::ranges::count_if(plan_.steps, reads_it) == 1) {
      return place->second = {
                 {{call_.share(delivery)}, {allocate(near_ + graph_.num_halo(), type)}}};
    }
    const Memory whole = call_.share(value);
    return place->second = {{{whole}, {from_row(whole, owned_, type)}}};
  }

  void bind(const plan::Step& step, std::size_t half) {
    for (const Value value : step.reads) {
      const ir::Node& node = program_[value];
      if (node.op == Op::Degree) {
        const auto& degrees = is_copied(value) ? graph_.half(half).out_degrees
                                               : graph_.degrees(side_of(node.attrs.map));
        call_.read_from(value, kernels_.resident(call_, degrees).data());
      } else if (is_copied(value)) {
        call_.read_from(value, halves_of(value)[half].get());
      }
    }
    for (const Value value : step.writes) {
      if (is_copied(value)) call_.write_to(value, halves_of(value)[half].get());
    }
  }

  [[nodiscard]] Portion portion_of(const plan::Step& step, std::size_t which, bool adds) const {
    const SplitGraph::Half& half = graph_.half(which);
    const std::int64_t copies = half.by_src.original.rows;
    if (step.kind == plan::StepKind::Map) return {.items = copies, .adds_totals = adds};
    const bool by_dst = step.map.end == ir::End::Dst;
    const Mirrored<Adjacency>& rows = by_dst ? half.by_dst : half.by_src;
    return {.rows = &rows.original,
            .items = by_dst ? copies : owned_,
            .first_row = by_dst ? half.first_row : 0,
            .adds_totals = adds,
            .adds_scatters = adds && !by_dst,
            .mirror = rows.mirror.get()};
  }

  /// The interior goes first if a halo is on its way, and else last, while the border's sums leave.
  void compute(std::size_t first, std::size_t end) {
    const std::span steps = std::span(plan_.steps).subspan(first, end - first);
    if (steps[0].kind == plan::StepKind::Map && steps[0].domain != relation_.src) {
      bind(steps[0], kInterior);
      return kernels_.run_portion(call_, first, end, {.items = call_.items(steps[0].domain)});
    }
    const bool waits = std::ranges::any_of(
        halos_, [](const auto& halo) { return static_cast<bool>(halo.second->complete); });
    for (const bool is_second : {false, true}) {
      const std::size_t half = is_second == waits ? kBorder : kInterior;
      for (const plan::Step& step : steps) bind(step, half);
      kernels_.run_portion(call_, first, end, portion_of(steps[0], half, is_second));
      for (const plan::Step& step : steps) {
        for (const Value value : step.writes) {
          if (half == kBorder && delivery_of(value)) send_back(value);
        }
      }
    }
  }

  void exchange(Value value) {
    const ir::Node& node = program_[value];
    if (node.op == Op::Fetch) return fetch(value, node.operands[0]);
    if (node.op == Op::Join) return join(value, node.operands[0], node.operands[1]);
    deliver(value, node.operands[0]);
  }

  void fetch(Value halo, Value owned) {
    const ir::Type& type = program_.type(halo);
    const IndexSpan shared = kernels_.resident(call_, graph_.shared());
    const Parcel out{allocate(shared.size(), type), graph_.shared_counts()};
    const Parcel in{allocate(graph_.num_halo(), type), graph_.halo_counts()};
    take(dense(owned).get(), shared, out.memory.get(), type);
    const Memory kept = plan_.output_of(halo) ? call_.share(halo) : nullptr;
    const auto complete = [=, this, wait = graph_.transport().start(out, in, type.bytes())] {
      wait();
      if (kept) take(in.memory.get(), in_order(graph_.num_halo()), kept.get(), type);
    };
    halos_[halo] = std::make_shared<Awaited>(Awaited{in.memory, complete});
  }

  void join(Value joined, Value owned, Value fetched) {
    const ir::Type& type = program_.type(joined);
    const auto halo = halos_.contains(fetched)
                          ? halos_.at(fetched)
                          : std::make_shared<Awaited>(Awaited{call_.share(fetched)});
    const Memory source = dense(owned);
    const bool is_output = plan_.output_of(joined).has_value();
    Halves& halves =
        is_output ? halves_of(joined)
                  : copies_[joined] = {{{source}, {allocate(near_ + graph_.num_halo(), type)}}};
    const Memory border = halves[kBorder].memory;
    take(source.get(), kernels_.resident(call_, graph_.near()), border.get(), type);
    halves[kBorder].complete = [=, this] {
      take(halo->get(), in_order(graph_.num_halo()), from_row(border, near_, type).get(), type);
    };
    if (!is_output) return;
    take(source.get(), in_order(owned_), halves[kInterior].get(), type);
    halves[kBorder].get();
  }

  /// Starts the halo's part of a value on its way to the owners.
  void send_back(Value value) {
    const ir::Type& type = program_.type(value);
    const Parcel out{allocate(graph_.num_halo(), type), graph_.halo_counts()};
    const Parcel in{allocate(graph_.shared().original.size(), type), graph_.shared_counts()};
    Awaited& border = halves_of(value)[kBorder];
    border.get();
    take(from_row(border.memory, near_, type).get(), in_order(graph_.num_halo()), out.memory.get(),
         type);
    returns_[value] = {in.memory, graph_.transport().start(out, in, type.bytes())};
  }

  void deliver(Value delivery, Value value) {
    if (!returns_.contains(value)) send_back(value);
    const ir::Type& type = program_.type(value);
    void* sums = call_.share(delivery).get();
    const auto add = [&](const void* terms, IndexSpan indices) {
      kernels_.add_rows(call_, {terms, sums, indices, type.dtype, type.size()});
    };
    Halves& halves = halves_of(value);
    if (halves[kInterior].get() != sums)
      take(halves[kInterior].get(), in_order(owned_), sums, type);
    add(halves[kBorder].get(), kernels_.resident(call_, graph_.near()));

    // Rank by rank, since several may add to one node.
    const IndexSpan shared = kernels_.resident(call_, graph_.shared());
    const auto* terms = static_cast<const std::byte*>(returns_.at(value).get());
    const auto* ids = shared.as<std::byte>();
    for (const std::int64_t count : graph_.shared_counts()) {
      if (count > 0) add(terms, {ids, count, shared.dtype()});
      terms += count * type.bytes();
      ids += count * size_of(shared.dtype());
    }
    returns_.erase(value);
  }

  /// The array of a value on the owned nodes.
  [[nodiscard]] Memory dense(Value value) const {
    const ir::Node& node = program_[value];
    if (node.op != Op::Degree) return call_.share(value);
    const IndexSpan degrees = kernels_.resident(call_, graph_.degrees(side_of(node.attrs.map)));
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): no step writes a degree
    return {Memory(), const_cast<void*>(degrees.data())};
  }

  Call& call_;
  const DeviceKernels& kernels_;
  const plan::Plan& plan_;
  const ir::Program& program_;
  const ir::Relation& relation_;
  const SplitGraph& graph_;
  std::int64_t owned_, near_;

  std::map<Value, Halves> copies_;
  /// What each Fetch brings, and what other ranks send for each value that is delivered.
  std::map<Value, std::shared_ptr<Awaited>> halos_;
  std::map<Value, Awaited> returns_;
};

class SplitBackend final : public Adapter {
 public:
  explicit SplitBackend(std::shared_ptr<const Backend> device)
      : Adapter(std::move(device),
                [](Call& call, const DeviceKernels& kernels) { SplitRun(call, kernels).run(); }) {}

  [[nodiscard]] bool is_split() const override { return true; }
};

}  // namespace

std::shared_ptr<const Backend> make_split_backend(std::shared_ptr<const Backend> device) {
  return std::make_shared<SplitBackend>(std::move(device));
}

}  // namespace tiga::runtime
