#include "tensors.h"

#include <bit>
#include <numeric>
#include <optional>

#include "cuda/target.h"
#include "runtime/loop.h"
#include "services.h"
#include "site.h"
#include "support/buffer.h"
#include "support/error.h"
#include "workers.h"

namespace nb = nanobind;

namespace tiga::python {
namespace {

/// Smaller temporaries come from the heap: a tensor takes a microsecond to make.
constexpr std::int64_t kLargeTemporary = std::int64_t{1} << 16;

class TorchHost final : public runtime::Host {
 public:
  TorchHost(Services& services, std::size_t outputs, bool brief, bool on_gpu, ir::Domain on_host)
      : services_(services),
        outputs_(outputs),
        workers_(brief ? Workers{} : interruptible(services.threads())),
        on_gpu_(on_gpu),
        on_host_(on_host) {}

  void* output(std::size_t index, const ir::Type& type, std::int64_t items) override {
    const nb::gil_scoped_acquire gil;
    nb::list shape;
    if (type.domain != ir::kUniform) shape.append(items);
    for (const std::int64_t extent : type.shape) shape.append(extent);
    const nb::object make = services_.new_empty(type.dtype);
    if (type.domain == on_host_) {
      outputs_[index] = make(shape, nb::arg("device") = "cpu");
    } else {
      outputs_[index] = shape.empty() ? make(shape) : make(*shape);  // a list takes twice as long
    }
    return data_of(outputs_[index]);
  }

  std::shared_ptr<void> temporary(std::int64_t bytes) override {
    if (on_gpu_ || bytes >= kLargeTemporary) return services_.allocate(bytes);
    const auto buffer = std::make_shared<Buffer>(bytes, 1, "a temporary");
    return {buffer, buffer->data()};
  }

  const Workers& workers() override { return workers_; }
  cuda::Host& cuda() override { return services_; }

  [[nodiscard]] nb::list outputs() const {
    nb::list tensors;
    for (const nb::object& tensor : outputs_)
      tensors.append(tensor.is_valid() ? tensor : nb::none());
    return tensors;
  }

 private:
  Services& services_;
  std::vector<nb::object> outputs_;
  Workers workers_;
  bool on_gpu_;
  /// The edges of a graph that is paged to a GPU, whose values stay in the CPU's memory.
  ir::Domain on_host_;
};

/// An input, and what keeps its memory alive.
struct Held {
  nb::object tensor;
  std::int64_t number = 0;
};

kernel::Slot slot_for(nb::handle input, const ir::Type& type, std::int64_t items, bool on_edges,
                      bool on_gpu, const Services& services, Held& held) {
  if (PyFloat_Check(input.ptr()) || PyLong_Check(input.ptr())) {
    invariant(type.domain == ir::kUniform && type.bytes() == sizeof(held.number),
              "a misplaced number");
    held.number = type.dtype == DType::F64 ? std::bit_cast<std::int64_t>(nb::cast<double>(input))
                                           : nb::cast<std::int64_t>(input);
    return on_gpu ? kernel::Slot{nullptr, held.number} : kernel::Slot{&held.number};
  }
  // Making a name from its text takes as long as the call.
  static const nb::handle is_contiguous = PyUnicode_InternFromString("is_contiguous");
  static const nb::handle is_neg = PyUnicode_InternFromString("is_neg");
  static const nb::handle nbytes = PyUnicode_InternFromString("nbytes");
  held.tensor = nb::borrow(input);
  kernel::Slot slot{nullptr, type.bytes()};
  if (nb::cast<bool>(input.attr(is_contiguous)()) && !nb::cast<bool>(input.attr(is_neg)())) {
    slot.data = data_of(input);
  }
  const std::int64_t alignment = on_gpu ? std::gcd(type.bytes(), cuda::kVectorBytes) : 1;
  if (slot.data == nullptr || (std::bit_cast<std::intptr_t>(slot.data) & (alignment - 1)) != 0) {
    const auto dense = nb::cast<nb::tuple>(services.densify()(input, on_edges, alignment));
    held.tensor = dense[0];
    slot = {data_of(held.tensor), nb::cast<std::int64_t>(dense[1])};
  }
  const auto bytes = nb::cast<std::int64_t>(held.tensor.attr(nbytes));
  if (bytes != items * type.bytes()) {
    fail(ErrorKind::Value, "a tensor has ", bytes, " bytes where it had ", items * type.bytes(),
         "; do not resize or retype a field between a call and its backward pass");
  }
  return slot;
}

/// Calls `run(arguments, host)`, and returns the `sets` of outputs that it may have asked for.
template <typename Run>
nb::list on_tensors(const runtime::Executable& executable, const AnyGraph* graph,
                    const nb::sequence& inputs, const nb::tuple& functions, std::size_t sets,
                    Run run) {
  Services services(functions);
  const bool on_gpu = services.is_for_gpu();
  const bool streams = on_gpu && dynamic_cast<const PagedGraph*>(graph) != nullptr;
  const ir::Program& program = executable.program();
  const std::vector<std::int64_t> sizes = Site::sizes_of(program, graph);
  invariant(nb::len(inputs) == program.inputs().size(), "wrong number of inputs");

  std::vector<Held> held(program.inputs().size());
  std::vector<kernel::Slot> slots(held.size());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const ir::Type& type = program.inputs()[i];
    const bool on_edges = static_cast<bool>(program.sets().relation_of(type.domain));
    slots[i] = slot_for(nb::object(inputs[i]), type, sizes[type.domain.index()], on_edges,
                        on_gpu && !(streams && on_edges), services, held[i]);
  }

  const bool brief = sets == 1 && executable.is_brief(sizes);
  TorchHost host(services, sets * program.outputs().size(), brief, on_gpu,
                 streams ? program.sets().relations[0].edges : ir::Domain());
  {
    std::optional<nb::gil_scoped_release> released;
    if (!brief) released.emplace();
    run(runtime::Call::Arguments{Site::graphs_of(graph), sizes, slots}, host);
  }
  return host.outputs();
}

}  // namespace

nb::list run_on_tensors(const runtime::Executable& executable, const AnyGraph& graph,
                        const nb::sequence& inputs, const nb::tuple& functions) {
  return on_tensors(executable, &graph, inputs, functions, 1,
                    [&](const auto& arguments, auto& host) { executable.run(arguments, host); });
}

nb::tuple iterate_on_tensors(const runtime::Executable& executable, const AnyGraph& graph,
                             const nb::sequence& inputs, const nb::tuple& functions,
                             std::vector<std::optional<std::size_t>> carried,
                             std::optional<std::size_t> condition, std::int64_t iterations) {
  const runtime::Loop loop{std::move(carried), condition, iterations};
  std::int64_t done = 0;
  const nb::list both =
      on_tensors(executable, &graph, inputs, functions, 2, [&](const auto& arguments, auto& host) {
        done = runtime::iterate(executable, arguments, loop, host);
      });
  const std::size_t count = both.size() / 2;
  nb::list last;
  for (std::size_t i = 0; i < count; ++i) last.append(both[(done % 2 == 0 ? count : 0) + i]);
  return nb::make_tuple(last, done);
}

}  // namespace tiga::python
