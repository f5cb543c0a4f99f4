// Stored graphs. Contents cross as flat NumPy arrays of bytes; Python knows what they stand for.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bindings.h"
#include "io/convert.h"
#include "io/stored_graph.h"
#include "runtime/paged_backend.h"
#include "workers.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace tiga::python {
namespace {

using BytesOut = VectorOut<std::uint8_t>;
using ArraysIn = std::vector<std::pair<io::Section, VectorIn<const std::uint8_t>>>;

std::vector<io::Array> arrays_of(const ArraysIn& given) {
  std::vector<io::Array> arrays;
  for (const auto& [section, bytes] : given) {
    arrays.push_back({section, std::as_bytes(span_of(bytes))});
  }
  return arrays;
}

BytesOut writable(const io::StoredGraph& stored, std::size_t index) {
  using Memory = std::shared_ptr<std::byte>;
  const io::Section& section = stored.file->directory().sections.at(index);
  const Memory memory = stored.file->writable(section);
  const nb::capsule owner(new Memory(memory),
                          [](void* held) noexcept { delete static_cast<Memory*>(held); });
  return {memory.get(), {static_cast<std::size_t>(section.bytes())}, owner};
}

/// OSError picks its subclass by the number.
void translate_file_errors(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    const bool exists = error.code() == std::errc::file_exists;
    const std::string text =
        cat(error.code().message(), exists ? "; pass overwrite=True to replace it" : "");
    const nb::object path = nb::steal(PyUnicode_DecodeFSDefault(error.path1().c_str()));
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.code().value(), text, path).ptr());
  }
}

void bind_converter(nb::module_& module) {
  module.attr("CONVERT_STEPS") = io::kConvertSteps;
  nb::class_<io::Converter>(module, "Converter")
      .def(nb::init<const io::Path&, bool, std::int64_t>(), "path"_a, "overwrite"_a, "memory"_a)
      .def(
          "add",
          [](io::Converter& converter, const VectorIn<const std::int64_t>& src,
             const VectorIn<const std::int64_t>& dst, const VectorIn<const std::uint8_t>& values) {
            converter.add(span_of(src), span_of(dst), std::as_bytes(span_of(values)));
          },
          "src"_a, "dst"_a, "values"_a, Unlocked())
      .def(
          "finish",
          [](io::Converter& converter, std::int64_t num_src, std::int64_t num_dst,
             const std::optional<io::Section>& values, const ArraysIn& arrays,
             const io::Progress& progress) {
            converter.finish(num_src, num_dst, values, arrays_of(arrays), interruptible(1),
                             progress);
          },
          "num_src"_a, "num_dst"_a, "values"_a.none(), "arrays"_a, "progress"_a, Unlocked());
}

void bind_paging(nb::module_& module) {
  nb::class_<PagedGraph, AnyGraph>(module, "PagedGraph")
      .def(nb::init<Graph, std::int64_t>(), "stored"_a, "budget"_a)
      .def_prop_ro("budget", &PagedGraph::budget);
  module.def(
      "is_stored", [](const Graph& graph) { return graph.stored(Side::Dst) != nullptr; },
      "graph"_a);
  module.def("paged_backend", runtime::make_paged_backend, "device"_a);
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::register_exception_translator(translate_file_errors);
  nb::class_<io::Section>(module, "Section")
      .def(nb::init<std::string, std::string, std::string, std::int64_t, std::vector<std::int64_t>,
                    bool>(),
           "group"_a, "name"_a, "dtype"_a, "item_bytes"_a, "shape"_a, "essential"_a)
      .def_ro("group", &io::Section::group)
      .def_ro("name", &io::Section::name)
      .def_ro("dtype", &io::Section::dtype)
      .def_ro("item_bytes", &io::Section::item_bytes)
      .def_ro("shape", &io::Section::shape)
      .def_ro("essential", &io::Section::essential);
  nb::class_<io::StoredGraph>(module, "StoredGraph")
      .def_prop_ro("topology", [](const io::StoredGraph& stored) { return stored.graph; })
      .def_prop_ro("sections",
                   [](const io::StoredGraph& stored) { return stored.file->directory().sections; })
      .def("require_known_groups",
           [](const io::StoredGraph& stored) { io::require_known_groups(*stored.file); })
      .def("writable", writable, "section"_a)
      .def(
          "check",
          [](const io::StoredGraph& stored, std::size_t index, int threads) {
            stored.file->check(stored.file->directory().sections.at(index), interruptible(threads));
          },
          "section"_a, "threads"_a, Unlocked())
      .def(
          "verify",
          [](const io::StoredGraph& stored, int threads) {
            io::verify(stored, interruptible(threads));
          },
          "threads"_a, Unlocked());
  module.def("load", &io::load, "path"_a, Unlocked());
  module.def(
      "save",
      [](const Graph& graph, const ArraysIn& arrays, const io::Path& path, bool overwrite,
         int threads) {
        io::save(graph, arrays_of(arrays), path, overwrite, interruptible(threads));
      },
      "graph"_a, "arrays"_a, "path"_a, "overwrite"_a, "threads"_a, Unlocked());
  bind_converter(module);
  bind_paging(module);
}

}  // namespace tiga::python
