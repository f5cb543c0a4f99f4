#include "runtime/paged_backend.h"

#include <algorithm>
#include <map>

#include "runtime/adapter.h"
#include "support/memory.h"

namespace tiga::runtime {
namespace {

using ir::Value;

bool uses_edge_ids(const ir::Node& node) {
  const bool picks =
      node.attrs.combine == ir::Combine::ArgMax || node.attrs.combine == ir::Combine::ArgMin;
  return node.op == ir::Op::ItemId || node.op == ir::Op::Scan ||
         (node.op == ir::Op::Reduce && picks);
}

class PagedRun {
 public:
  PagedRun(Call& call, const DeviceKernels& kernels)
      : call_(call), kernels_(kernels), program_(call.plan().program) {}

  void run() {
    const std::vector<plan::Step>& steps = call_.plan().steps;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      provide_degrees(steps[i]);
      if (steps[i].kind == plan::StepKind::Traversal) {
        traverse(i);
      } else {
        kernels_.run_portion(call_, i, i + 1, {.items = call_.items(steps[i].domain)});
      }
      call_.release_after(i);
    }
    for (const auto& [value, data] : results_) call_.write_to(value, data);
    call_.copy_repeated_outputs([&](void* to, const void* from, std::int64_t bytes) {
      kernels_.copy(call_, to, from, bytes);
    });
  }

 private:
  [[nodiscard]] const PagedGraph& graph(ir::Map map) const {
    return dynamic_cast<const PagedGraph&>(call_.graph(map));
  }

  [[nodiscard]] std::vector<Value> on_edges(std::vector<Value> values) const {
    std::erase_if(values,
                  [&](Value x) { return !program_.sets().relation_of(program_.type(x).domain); });
    return values;
  }

  // Both let go of the last page's array before they make this one's.
  void write_to_fresh(Value value, std::int64_t bytes) {
    call_.write_to(value, nullptr);
    const std::shared_ptr<void> memory = call_.host().temporary(bytes);
    call_.write_to(value, memory.get(), memory);
  }

  void read_from_host(Value value, std::span<const std::byte> bytes) {
    call_.read_from(value, bytes.data());
    if (!kernels_.is_apart()) return;
    const std::shared_ptr<void> memory = call_.host().temporary(std::ssize(bytes));
    kernels_.copy(call_, memory.get(), bytes.data(), std::ssize(bytes));
    call_.read_from(value, memory.get(), memory);
  }

  void provide_degrees(const plan::Step& step) {
    for (const Value value : step.reads) {
      const ir::Node& node = program_[value];
      if (node.op != ir::Op::Degree) continue;
      const IndexArray& degrees =
          graph(node.attrs.map).stored().degrees(side_of(node.attrs.map), call_.host().workers());
      read_from_host(value, {degrees.as<std::byte>(),
                             static_cast<std::size_t>(degrees.size() * size_of(degrees.dtype()))});
    }
  }

  [[nodiscard]] EdgeArray whole(Value value) const {
    const ir::Node& node = program_[value];
    if (node.op != ir::Op::Input) return {results_.at(value), node.type.bytes(), node.type.bytes()};
    const kernel::Slot slot = call_.input(node.attrs.index);
    return {static_cast<const std::byte*>(slot.data), slot.stride, node.type.bytes()};
  }

  void allocate_result(Value value) {
    const ir::Type& type = program_.type(value);
    require_memory(call_.items(type.domain), type.bytes(), "a result on the edges",
                   "reduce it in the kernel, or detach the edge field whose gradient it is");
    void* data =
        call_.host().output(call_.plan().output_of(value).value(), type, call_.items(type.domain));
    results_[value] = static_cast<std::byte*>(data);
  }

  void traverse(std::size_t number) {
    const plan::Step& step = call_.plan().steps[number];
    const std::vector<Value> reads = on_edges(step.reads);
    const std::vector<Value> writes = on_edges(step.writes);
    PageContents contents{.has_edge_ids =
                              !writes.empty() || std::ranges::any_of(step.computes, [&](Value x) {
                                return uses_edge_ids(program_[x]);
                              })};
    for (const Value value : reads) contents.fields.push_back(whole(value));
    for (const Value value : writes) {
      allocate_result(value);
      contents.spare_bytes += program_.type(value).bytes();
    }
    for_each_page(graph(step.map), side_of(step.map), contents, call_.host().workers(),
                  [&](const Page& page) {
                    for (std::size_t i = 0; i < reads.size(); ++i)
                      read_from_host(reads[i], page.fields[i]);
                    for (const Value value : writes)
                      write_to_fresh(value, page.rows.edges * program_.type(value).bytes());
                    kernels_.run_portion(call_, number, number + 1, portion_of(page, step.map));
                    for (const Value value : writes) collect(value, page);
                  });
    for (const Value value : reads) call_.read_from(value, nullptr);
    for (const Value value : writes) call_.write_to(value, nullptr);
  }

  [[nodiscard]] Portion portion_of(const Page& page, ir::Map map) const {
    return {.rows = &page.rows,
            .items = graph(map).num(side_of(map.opposite())),
            .first_row = page.first_row,
            .adds_totals = page.first_row > 0,
            .adds_scatters = page.first_row > 0,
            .page = &page};
  }

  void collect(Value value, const Page& page) {
    const std::int64_t item_bytes = program_.type(value).bytes();
    const Buffer fetched(kernels_.is_apart() ? page.rows.edges : 0, item_bytes, "a page");
    const auto* items = static_cast<const std::byte*>(call_.data_of(value));
    if (fetched.data() != nullptr) {
      kernels_.copy(call_, fetched.data(), items, page.rows.edges * item_bytes);
      items = fetched.data();
    }
    write_back(page, items, item_bytes, results_.at(value), call_.host().workers());
  }

  Call& call_;
  const DeviceKernels& kernels_;
  const ir::Program& program_;
  /// The outputs on edges, whole.
  std::map<Value, std::byte*> results_;
};

class PagedBackend final : public Adapter {
 public:
  explicit PagedBackend(std::shared_ptr<const Backend> device)
      : Adapter(std::move(device),
                [](Call& call, const DeviceKernels& kernels) { PagedRun(call, kernels).run(); }) {}

  [[nodiscard]] plan::Prices prices() const override {
    plan::Prices prices = Adapter::prices();
    prices.stores_on_edges = false;
    prices.line = 0;  // A bundle is a copy, and the budget has no room for one.
    return prices;
  }
};

}  // namespace

std::shared_ptr<const Backend> make_paged_backend(std::shared_ptr<const Backend> device) {
  return std::make_shared<PagedBackend>(std::move(device));
}

}  // namespace tiga::runtime
