// Partitioning, and DGL's files. Arrays cross as NumPy's, which share the core's memory.
#include "graph/partition.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bindings.h"
#include "graph/rebalance.h"
#include "io/dgl.h"
#include "workers.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

/// Writable, as torch wants it. Python writes to none while the core still reads it.
template <typename Item, typename Owner>
VectorOut<Item> shared(const void* data, std::int64_t bytes, const Owner& owner) {
  const nb::capsule held(new Owner(owner),
                         [](void* copy) noexcept { delete static_cast<Owner*>(copy); });
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast)
  return {const_cast<void*>(data), {bytes / sizeof(Item)}, held};
}

template <typename Item = std::int64_t>
VectorOut<Item> shared(const IndexArray& ids) {
  return shared<Item>(ids.data(), ids.size() * size_of(ids.dtype()), ids);
}

/// Of the array's own width.
std::variant<VectorOut<std::int32_t>, VectorOut<std::int64_t>> shared_as_is(const IndexArray& ids) {
  if (ids.dtype() == DType::I32) return shared<std::int32_t>(ids);
  return shared(ids);
}

constexpr auto kOwned = nb::rv_policy::automatic;

void bind_balance(nb::module_& module) {
  module.attr("BALANCE_TOLERANCE") = kBalanceTolerance;
  nb::class_<Undirected>(module, "Undirected")
      .def_prop_ro(
          "offsets", [](const Undirected& graph) { return shared(graph.offsets); }, kOwned)
      .def_prop_ro(
          "neighbours", [](const Undirected& graph) { return shared(graph.neighbours); }, kOwned);
  module.def(
      "symmetrize",
      [](const Graph& graph, int threads) { return symmetrize(graph, interruptible(threads)); },
      "graph"_a, "threads"_a, Unlocked());
  module.def(
      "rebalance",
      [](const Undirected& graph, const VectorIn<std::int64_t>& owners, std::int64_t parts,
         const std::optional<Ids>& classes, const std::optional<Ids>& degrees) {
        BalanceGoal goal;
        if (classes) goal.classes = span_of(*classes);
        if (degrees) goal.degrees = span_of(*degrees);
        return rebalance(graph, span_of(owners), parts, goal, interruptible(1));
      },
      "graph"_a, "owners"_a.noconvert(), "parts"_a, "classes"_a.none(), "degrees"_a.none(),
      Unlocked());
}

void bind_parts(nb::module_& module) {
  nb::class_<Part>(module, "Part")
      .def_prop_ro("topology", [](const Part& part) { return part.graph; })
      .def_prop_ro(
          "nodes", [](const Part& part) { return shared(part.nodes); }, kOwned)
      .def_prop_ro("edges", [](const Part& part) { return shared_as_is(part.edges); }, kOwned);
  nb::class_<Partition>(module, "Partition")
      .def_prop_ro("node_starts", &Partition::node_starts)
      .def_prop_ro("edge_starts", &Partition::edge_starts)
      .def_prop_ro("cut", &Partition::cut)
      .def("original_nodes", [](const Partition& all) { return shared(all.original_nodes()); })
      .def("original_edges",
           [](const Partition& all) { return shared_as_is(all.original_edges()); })
      .def("bytes_of_ends",
           [](const Partition& all) {
             return std::vector{shared<std::uint8_t>(all.ends(Side::Src)),
                                shared<std::uint8_t>(all.ends(Side::Dst))};
           })
      .def(
          "part",
          [](const Partition& all, std::int64_t index, int threads) {
            return all.part(index, interruptible(threads));
          },
          "index"_a, "threads"_a, Unlocked());
  module.def(
      "partition",
      [](const Graph& graph, const Ids& owners, std::int64_t parts,
         const std::vector<std::int64_t>& node_starts, const std::vector<std::int64_t>& edge_starts,
         std::int64_t hops, int threads) {
        return Partition(graph, span_of(owners), parts, {node_starts, edge_starts}, hops,
                         interruptible(threads));
      },
      "graph"_a, "owners"_a, "parts"_a, "node_starts"_a, "edge_starts"_a, "hops"_a, "threads"_a,
      Unlocked());
  module.def(
      "checksum",
      [](const VectorIn<const std::uint8_t>& bytes) {
        return io::checksum(std::as_bytes(span_of(bytes)), 0);
      },
      "data"_a, Unlocked());
  module.def(
      "replace_file",
      [](const io::Path& path, const std::string& text) {
        io::Draft draft(path, true);
        draft.file().write(0, std::as_bytes(std::span(text)));
        draft.commit();
      },
      "path"_a, "text"_a, Unlocked());
}

void bind_dgl(nb::module_& module) {
  nb::class_<io::DglArray>(module, "DglArray")
      .def_ro("name", &io::DglArray::name)
      .def_ro("dtype", &io::DglArray::dtype)
      .def_ro("shape", &io::DglArray::shape)
      .def("contents", [](const io::DglArray& array) {
        return shared<std::uint8_t>(array.data.get(), array.bytes, array.data);
      });
  nb::class_<io::DglGraph>(module, "DglGraph")
      .def_prop_ro("topology", [](const io::DglGraph& read) { return read.graph; })
      .def_ro("ndata", &io::DglGraph::ndata)
      .def_ro("edata", &io::DglGraph::edata);
  module.def(
      "read_dgl_arrays",
      [](const io::Path& path) { return io::read_dgl_arrays(path, interruptible(1)); }, "path"_a,
      Unlocked());
  module.def(
      "read_dgl_graph",
      [](const io::Path& path, int threads) {
        return io::read_dgl_graph(path, interruptible(threads));
      },
      "path"_a, "threads"_a, Unlocked());
}

}  // namespace

void bind_partition(nb::module_& module) {
  bind_balance(module);
  bind_parts(module);
  bind_dgl(module);
}

}  // namespace tiga::python
