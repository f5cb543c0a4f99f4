#include "runtime/cuda_backend.h"

#include <algorithm>

#include "cuda/bands.h"
#include "cuda/graph.h"
#include "cuda/launch.h"
#include "cuda/launch_bands.h"
#include "cuda/windows.h"
#include "runtime/cuda_module.h"
#include "runtime/listed_steps.h"
#include "support/error.h"
#include "support/text.h"

namespace tiga::runtime {
namespace {

constexpr std::string_view kChecking =
    "the host must wait to learn whether its table indices and integer divisors are valid; look up "
    "or divide outside the kernel";

constexpr std::string_view kPaging = "it streams pages; call the kernel outside tg.execution";

const cuda::Graph& graph_of(const Call& call, ir::Map map) {
  return dynamic_cast<const cuda::Graph&>(call.graph(map));
}

const cuda::Indices& degrees_of(const Call& call, ir::Map map, const cuda::Queue& queue) {
  if (const auto* implicit = dynamic_cast<const ImplicitGraph*>(&call.graph(map)))
    return cuda::degrees_of(*implicit, side_of(map), queue);
  return graph_of(call, map).degrees(side_of(map), queue);
}

cuda::Indices upload(const cuda::Queue& queue, IndexSpan ids) {
  if (ids.data() == nullptr) return {};
  cuda::Indices copy = queue.indices(ids.size(), ids.dtype());
  queue.copy(copy.data, ids.data(), ids.size() * size_of(ids.dtype()));
  return copy;
}

cuda::Adjacency upload(const cuda::Queue& queue, const Portion& portion) {
  const Adjacency& rows = *portion.rows;
  const IndexSpan ids = portion.page != nullptr ? portion.page->edge_ids : rows.edge_ids;
  cuda::Rows copy{upload(queue, rows.offsets), upload(queue, rows.neighbours), upload(queue, ids)};
  queue.wait(portion.page != nullptr ? kPaging : cuda::kBuilding);
  return {std::move(copy), portion.items};
}

/// What `make` gives, made once.
template <typename Make>
auto mirrored(const Mirror& mirror, const Make& make) {
  using Copy = const std::invoke_result_t<Make>;
  return std::static_pointer_cast<Copy>(
      mirror.get([&]() -> std::shared_ptr<const void> { return std::make_shared<Copy>(make()); }));
}

bool has_checks(const ir::Program& program) {
  return std::ranges::any_of(program.nodes(), [](const ir::Node& node) {
    return node.op == ir::Op::Check || (node.op == ir::Op::Scan && has_checks(*node.attrs.body));
  });
}

class CudaKernels final : public DeviceKernels {
 public:
  CudaKernels(const plan::Plan& plan, std::shared_ptr<const cuda::Device> device,
              const cuda::Target& target)
      : device_(std::move(device)),
        target_(target),
        has_checks_(has_checks(plan.program)),
        module_(CudaModule(plan, target), *device_) {}

  /// The first call on a graph waits for the device.
  [[nodiscard]] bool is_brief(std::span<const std::int64_t> /*sizes*/) const override {
    return false;
  }

  void run(Call& call) const override {
    const cuda::Queue queue(device_, call.host().cuda());
    checked(queue, [&](void* status) {
      for (const auto& [i, entries] : module_.entries) {
        const plan::Step& step = call.plan().steps[i];
        if (!module_.by_bands.contains(i) || !run_bands(call, queue, step, entries, status))
          run_step(call, queue, step, listed(call.plan(), i), status);
        call.release_after(i);
      }
      call.copy_repeated_outputs(
          [&](void* to, const void* from, std::int64_t bytes) { queue.copy(to, from, bytes); });
    });
  }

  void run_portion(Call& call, std::size_t first, std::size_t end,
                   const Portion& portion) const override {
    const cuda::Queue queue(device_, call.host().cuda());
    std::shared_ptr<const cuda::Adjacency> rows;
    if (portion.rows != nullptr) {
      const Mirror once;
      rows = mirrored(portion.mirror != nullptr ? *portion.mirror : once,
                      [&] { return upload(queue, portion); });
    }
    checked(queue, [&](void* status) {
      for (std::size_t i = first; i < end; ++i) {
        cuda::Launch launch =
            prepare(call, queue, call.plan().steps[i], listed(call.plan(), i), status);
        launch.adjacency = rows.get();
        launch.items = portion.items;
        launch.first_row = portion.first_row;
        launch.adds_totals = portion.adds_totals;
        launch.adds_scatters = portion.adds_scatters;
        launch.is_page = portion.page != nullptr;
        cuda::launch(queue, launch);
      }
    });
  }

  [[nodiscard]] bool is_apart() const override { return true; }
  void copy(Call& call, void* to, const void* from, std::int64_t bytes) const override {
    const cuda::Queue queue(device_, call.host().cuda());
    queue.refuse_capture(kPaging);
    queue.copy(to, from, bytes);
    queue.wait(kPaging);
  }

  [[nodiscard]] IndexSpan resident(Call& call, const Mirrored<IndexArray>& ids) const override {
    const auto copy = mirrored(*ids.mirror, [&] {
      const cuda::Queue queue(device_, call.host().cuda());
      cuda::Indices uploaded = upload(queue, ids.original);
      queue.wait(cuda::kBuilding);
      return uploaded;
    });
    return {copy->data, copy->size, copy->dtype};
  }
  void take_rows(Call& call, const RowCopy& rows) const override { move(call, "take_rows", rows); }
  void add_rows(Call& call, const RowCopy& rows) const override { move(call, "add_rows", rows); }

 private:
  /// A step's kernel for listed edges. Where it has bands too, that is compiled on first need.
  [[nodiscard]] const cuda::Entry& listed(const plan::Plan& plan, std::size_t step) const {
    const auto load = [&] {
      return LoadedModule(CudaModule(plan, target_, &module_.by_bands), *device_);
    };
    return (module_.by_bands.contains(step) ? listed_.get(load) : module_).entries.at(step)[0];
  }

  /// Returns whether the graph suits bands.
  bool run_bands(Call& call, const cuda::Queue& queue, const plan::Step& step,
                 std::span<const cuda::Entry> entries, void* status) const {
    const ImplicitGraph* graph = implicit_graph_of(call, step);
    if (graph == nullptr || graph->options().window > 0 || graph->axes() > cuda::kBandAxes)
      return false;
    invariant((entries.size() == 1) == (graph->axes() > 0),
              "a program is for another form of graph");
    const Side rows = side_of(step.map);
    const cuda::Needs& needs = entries[0].needs;
    if (graph->axes() == 0 &&
        !cuda::fills_warps(*graph, rows, needs.band * cuda::kWarp / needs.team))
      return false;
    const Rule<std::int64_t> rule =
        cuda::resident_rule(*graph, rows, extras_for(call.plan().program, {&step, 1}).ids, queue);
    read_offsets_from(call, {&step, 1}, rule.offsets);
    const auto launch_of = [&](const cuda::Entry& entry) {
      cuda::Launch launch = prepare(call, queue, step, entry, status);
      launch.rule = rule;
      return launch;
    };
    if (graph->axes() > 0) {
      cuda::launch(queue, launch_of(entries[0]));
    } else {
      cuda::launch_pairs(queue, target_, graph->num_edges(), launch_of(entries[0]),
                         launch_of(entries[1]));
    }
    return true;
  }

  static void run_step(Call& call, const cuda::Queue& queue, const plan::Step& step,
                       const cuda::Entry& entry, void* status) {
    if (const ImplicitGraph* graph = implicit_graph_of(call, step)) {
      const Extras extras = extras_for(call.plan().program, {&step, 1});
      return for_each_window(*graph, side_of(step.map), extras, queue,
                             [&](const cuda::Window& window) {
                               call.host().workers().poll();
                               read_offsets_from(call, {&step, 1}, window.offsets.data);
                               cuda::Launch launch = prepare(call, queue, step, entry, status);
                               launch.adjacency = &window.rows;
                               launch.first_row = window.first_row;
                               launch.adds_totals = launch.adds_scatters = window.first_row > 0;
                               cuda::launch(queue, launch);
                             });
    }
    cuda::Launch launch = prepare(call, queue, step, entry, status);
    if (step.kind == plan::StepKind::Traversal)
      launch.adjacency = &graph_of(call, step.map).by(side_of(step.map), queue);
    cuda::launch(queue, launch);
  }

  void move(Call& call, const char* how, const RowCopy& rows) const {
    const IndexSpan ids = rows.indices;
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the kernel only reads them
    const cuda::Indices indices{const_cast<void*>(ids.data()), ids.size(), ids.dtype()};
    const cuda::Queue queue(device_, call.host().cuda());
    queue.launch(cuda::Utility::Rows, how, queue.grid_for(ids.size() * rows.width), rows.from,
                 rows.to, indices, ids.size(), rows.width, size_of(rows.dtype));
  }

  /// Runs `work(status)`, and throws the error that a failed check stands for.
  void checked(const cuda::Queue& queue, FunctionRef<void(void*)> work) const {
    if (!has_checks_) return work(nullptr);
    queue.refuse_capture(kChecking);
    const cuda::Memory status = queue.host().allocate(sizeof(kernel::Status));
    queue.fill(status.get(), 0, sizeof(kernel::Status));
    work(status.get());
    const auto [fault, value, length] = queue.fetch<kernel::Status>(status.get(), kChecking);
    if (fault != 0) ir::raise(static_cast<ir::Fault>(fault), value, length);
  }

  /// All but the rows.
  static cuda::Launch prepare(Call& call, const cuda::Queue& queue, const plan::Step& step,
                              const cuda::Entry& entry, void* status) {
    cuda::Launch launch{.entry = entry, .items = call.items(step.domain), .status = status};
    launch.slots =
        call.slots_for(step, [&](ir::Map map) { return degrees_of(call, map, queue).data; });
    for (std::size_t i = 0; i < step.writes.size(); ++i) {
      const ir::Node& node = call.plan().program[step.writes[i]];
      const cuda::Sums sums{step.reads.size() + i, node.type.dtype, node.type.size()};
      if (entry.needs.copies.contains(step.writes[i]))
        launch.totals.emplace_back(sums).copies = entry.needs.copies.at(step.writes[i]);
      if (step.scatters(node)) launch.scatters.push_back(sums);
    }
    return launch;
  }

  std::shared_ptr<const cuda::Device> device_;
  cuda::Target target_;
  bool has_checks_;
  LoadedModule module_;
  Lazy<LoadedModule> listed_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(std::shared_ptr<const cuda::Device> device, const cuda::Target& target)
      : device_(std::move(device)), target_(target) {}

  [[nodiscard]] plan::Prices prices() const override { return cuda::kPrices; }

  [[nodiscard]] std::shared_ptr<const Kernels> compile(const plan::Plan& plan) const override {
    return std::make_shared<CudaKernels>(plan, device_, target_);
  }

  [[nodiscard]] std::string listing(const plan::Plan& plan, Listing kind) const override {
    if (kind != Listing::Kernel) {
      const std::string source = CudaModule(plan, target_).source;
      return kind == Listing::Source ? source : device_->cache().toolchain().assembly(source);
    }
    std::string text;
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
      if (plan.steps[i].kind == plan::StepKind::Exchange) continue;
      text += cat("# ", title_of(plan, i), '\n');
      const CudaStep step(plan, plan.steps[i], target_, true);
      for (const cuda::Schedule& each : step.kernels) text += to_string(each.kernel);
    }
    return text;
  }

 private:
  std::shared_ptr<const cuda::Device> device_;
  cuda::Target target_;
};

}  // namespace

std::shared_ptr<const Backend> make_cuda_backend(std::shared_ptr<const cuda::Device> device,
                                                 const cuda::Target& target) {
  return std::make_shared<CudaBackend>(std::move(device), target);
}

}  // namespace tiga::runtime
