#include "testing/run.h"

#include <cstring>

#include <map>

#include "cuda/graph.h"
#include "graph/graph.h"
#include "graph/index_graph.h"
#include "graph/split_graph.h"
#include "runtime/cpu_backend.h"
#include "runtime/cuda_backend.h"
#include "support/error.h"
#include "testing/emulated_gpu.h"
#include "testing/guarded_buffer.h"
#include "testing/toolchain.h"

namespace tiga::testing {
namespace {

using namespace ir;

/// Calls `use` with a value of the C++ type of `dtype`.
void visit(DType dtype, const auto& use) {
  switch (dtype) {
    case DType::Bool:
    case DType::U8: return use(std::uint8_t{});
    case DType::I8: return use(std::int8_t{});
    case DType::I16: return use(std::int16_t{});
    case DType::F16:
    case DType::BF16: bug("half floats are cast inside the programs under test");
    case DType::I32: return use(std::int32_t{});
    case DType::I64: return use(std::int64_t{});
    case DType::F32: return use(float{});
    case DType::F64: return use(double{});
  }
}

GuardedBuffer encode(const Array& array, DType dtype) {
  GuardedBuffer buffer(array.size() * size_of(dtype));
  visit(dtype, [&]<typename T>(T) {
    for (std::size_t i = 0; i < array.size(); ++i) {
      buffer.as<T>()[i] = is_float(dtype) ? static_cast<T>(array[i].as_real())
                                          : static_cast<T>(array[i].as_integer());
    }
  });
  return buffer;
}

Array decode(const GuardedBuffer& buffer, DType dtype) {
  Array array;
  visit(dtype, [&]<typename T>(T) {
    for (const T x : buffer.as<T>()) {
      array.push_back(is_float(dtype) ? Scalar::real(static_cast<double>(x))
                                      : Scalar::integer(static_cast<std::int64_t>(x)));
    }
  });
  return array;
}

/// Fresh memory holds a pattern that is no plausible result.
std::shared_ptr<GuardedBuffer> poisoned(std::int64_t bytes) {
  auto buffer = std::make_shared<GuardedBuffer>(bytes);
  std::memset(buffer->data(), 0x7b, bytes);
  return buffer;
}

class GuardedHost final : public runtime::Host {
 public:
  explicit GuardedHost(int threads) : workers_{.threads = threads} {}

  void* output(std::size_t index, const Type& type, std::int64_t items) override {
    return (outputs[index] = poisoned(items * type.bytes()))->data();
  }
  std::shared_ptr<void> temporary(std::int64_t bytes) override {
    const auto buffer = poisoned(bytes);
    return {buffer, buffer->data()};
  }
  const Workers& workers() override { return workers_; }
  cuda::Host& cuda() override { return gpu_; }

  std::map<std::size_t, std::shared_ptr<GuardedBuffer>> outputs;

 private:
  Workers workers_;
  EmulatedHost gpu_;
};

/// What is sent comes back.
class Loopback final : public Transport {
 public:
  [[nodiscard]] std::shared_ptr<void> allocate(std::int64_t bytes) const override {
    const auto buffer = poisoned(bytes);
    return {buffer, buffer->data()};
  }
  [[nodiscard]] std::function<void()> start(const Parcel& out, const Parcel& in,
                                            std::int64_t row_bytes) const override {
    return [=] { std::memcpy(in.memory.get(), out.memory.get(), in.rows[1] * row_bytes); };
  }
};

using MakeGraph = FunctionRef<std::unique_ptr<AnyGraph>(const EdgeList&, const CooOptions&)>;

std::vector<Array> run_with(const runtime::Executable& executable, const World& world,
                            std::span<const Array> inputs, int threads, MakeGraph make_graph) {
  const Program& program = executable.program();
  std::vector<std::unique_ptr<AnyGraph>> graphs;
  std::vector<const AnyGraph*> pointers;
  for (const Relation& relation : program.sets().relations) {
    graphs.push_back(
        make_graph(world.graphs[graphs.size()],
                   {world.sizes[(relation.owned ? relation.owned : relation.src).index()],
                    world.sizes[relation.dst.index()], relation.index_type == DType::I64}));
    pointers.push_back(graphs.back().get());
  }
  std::vector<GuardedBuffer> buffers;
  std::vector<kernel::Slot> slots;
  for (const Type& type : program.inputs()) {
    slots.push_back(
        {buffers.emplace_back(encode(inputs[slots.size()], type.dtype)).data(), type.bytes()});
  }
  GuardedHost host(threads);
  executable.run({pointers, runtime::sizes_of(program.sets(), pointers), slots}, host);
  std::vector<Array> outputs;
  for (const Value output : program.outputs()) {
    outputs.push_back(decode(*host.outputs.at(outputs.size()), program.type(output).dtype));
  }
  return outputs;
}

}  // namespace

runtime::Settings settings_for(int vector_bytes) {
  static const auto cache = std::make_shared<cache::KernelCache>(system_toolchain(), std::nullopt);
  return {runtime::make_cpu_backend(cache, target_of_width(vector_bytes))};
}

std::vector<Array> run(const runtime::Executable& executable, const World& world,
                       std::span<const Array> inputs, int threads) {
  return run_with(
      executable, world, inputs, threads,
      [](const EdgeList& edges, const CooOptions& options) -> std::unique_ptr<AnyGraph> {
        return std::make_unique<Graph>(
            Graph::from_coo(std::span(edges.src), std::span(edges.dst), options));
      });
}

std::vector<Array> run_on_index(const runtime::Executable& executable, const World& world,
                                std::span<const Array> inputs, int threads) {
  return run_with(
      executable, world, inputs, threads,
      [](const EdgeList& edges, const CooOptions& options) -> std::unique_ptr<AnyGraph> {
        return std::make_unique<IndexGraph>(
            IndexGraph::from_index(std::span(edges.dst), options.num_dst, options.wide_indices));
      });
}

std::vector<Array> run_on_part(const runtime::Executable& executable, const World& world,
                               std::span<const Array> inputs) {
  return run_with(
      executable, world, inputs, 2,
      [](const EdgeList& edges, const CooOptions& options) -> std::unique_ptr<AnyGraph> {
        const std::int64_t nodes = options.num_dst.value();
        const Ownership ownership{{0, nodes, 2 * nodes}};
        std::vector<std::int64_t> src = edges.src;
        for (std::size_t edge = 0; edge < src.size(); edge += 2) {
          if (edges.dst[edge] >= nodes / 2) src[edge] += nodes;
        }
        return std::make_unique<SplitGraph>(src, edges.dst, ownership, halo_of(src, ownership),
                                            options.wide_indices ? DType::I64 : DType::I32,
                                            std::make_shared<Loopback>());
      });
}

std::vector<Array> run_on_implicit(const runtime::Executable& executable, const World& world,
                                   std::span<const Array> inputs, const ImplicitGraph& graph) {
  return run_with(executable, world, inputs, 2,
                  [&](const EdgeList&, const CooOptions& options) -> std::unique_ptr<AnyGraph> {
                    return std::make_unique<ImplicitGraph>(
                        graph.with({options.wide_indices, graph.options().window}));
                  });
}

runtime::Settings gpu_settings(const cuda::Target& target) {
  return {runtime::make_cuda_backend(emulated_gpu(), target)};
}

std::vector<Array> run_on_gpu(const runtime::Executable& executable, const World& world,
                              std::span<const Array> inputs) {
  return run_with(
      executable, world, inputs, 1,
      [](const EdgeList& edges, const CooOptions& options) -> std::unique_ptr<AnyGraph> {
        EmulatedHost host;
        return std::make_unique<cuda::Graph>(cuda::Graph::from_coo(
            {emulated_gpu(), host}, host.upload(edges.src), host.upload(edges.dst), options));
      });
}

}  // namespace tiga::testing
