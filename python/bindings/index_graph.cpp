// The graph of one index. Calls on a hundred entries matter here, so arguments are plain numbers.
#include "graph/index_graph.h"

#include <nanobind/stl/optional.h>

#include <bit>

#include "bindings.h"
#include "workers.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

/// The contiguous int32 or int64 entries at an address, which the caller keeps alive.
IndexSpan span_at(std::uintptr_t address, std::int64_t size, int itemsize) {
  return {std::bit_cast<const void*>(address), size, itemsize == 4 ? DType::I32 : DType::I64};
}

/// Runs `work(workers)`; unless it is over within microseconds, while other Python threads may run.
template <typename Work>
auto on_entries(std::int64_t entries, const nb::callable& threads, const Work& work) {
  if (entries <= kIndexGrain) return work(Workers{.next_check = {}});
  const Workers workers = interruptible(nb::cast<int>(threads()));
  const nb::gil_scoped_release released;
  return work(workers);
}

IndexGraph from_index(std::uintptr_t address, std::int64_t size, int itemsize,
                      std::optional<std::int64_t> nodes, const nb::callable& threads) {
  return on_entries(size, threads, [&](const Workers& workers) {
    return IndexGraph::from_index(span_at(address, size, itemsize), nodes, false, workers);
  });
}

std::optional<IndexGraph> from_pointer(std::uintptr_t address, std::int64_t size, int itemsize,
                                       std::int64_t edges, const nb::callable& threads) {
  return on_entries(size + edges, threads, [&](const Workers& workers) {
    return IndexGraph::from_pointer(span_at(address, size, itemsize), edges, false, workers);
  });
}

}  // namespace

void bind_index_graph(nb::module_& module) {
  nb::class_<IndexGraph, AnyGraph>(module, "IndexGraph", "Edge e is a loop at node index[e].")
      .def_prop_ro("is_sorted", &IndexGraph::is_sorted);
  module.def("graph_of_index", from_index, "address"_a, "size"_a, "itemsize"_a, "nodes"_a.none(),
             "threads"_a);
  module.def("graph_of_pointer", from_pointer, "address"_a, "size"_a, "itemsize"_a, "edges"_a,
             "threads"_a);
}

}  // namespace tiga::python
