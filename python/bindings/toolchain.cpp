// The kernel cache, over a compiler that is written in Python.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "cpu/llvm_printer.h"
#include "runtime/cpu_backend.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace tiga::python {
namespace {

using cache::KernelCache;

/// A Python object that a thread may share and drop without holding the GIL.
using SharedObject = std::shared_ptr<const nb::handle>;

SharedObject share(nb::object object) {
  return {new nb::handle(object.release()), [](const nb::handle* handle) {
            if (nb::is_alive()) {
              const nb::gil_scoped_acquire gil;
              handle->dec_ref();
            }
            delete handle;
          }};
}

/// The compiler keeps what it has loaded, so the code keeps the compiler.
class PythonCode final : public cache::Code {
 public:
  PythonCode(SharedObject compiler, void* entry) : compiler_(std::move(compiler)), entry_(entry) {}
  /// A module for the CPU has only one.
  [[nodiscard]] void* entry(const char* /*symbol*/) const override { return entry_; }

 private:
  SharedObject compiler_;
  void* entry_;
};

class PythonToolchain final : public cache::Toolchain {
 public:
  explicit PythonToolchain(const nb::object& compiler)
      : compiler_(share(compiler)), identity_(nb::cast<std::string>(compiler.attr("identity"))) {}

  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] std::string compile(const std::string& source) const override {
    const nb::gil_scoped_acquire gil;
    const auto object = nb::cast<nb::bytes>(compiler_->attr("compile")(source));
    return {object.c_str(), object.size()};
  }

  [[nodiscard]] std::shared_ptr<const cache::Code> load(const std::string& object) const override {
    const nb::gil_scoped_acquire gil;
    const nb::object address =
        compiler_->attr("load")(nb::bytes(object.data(), object.size()), cpu::kKernelSymbol);
    return std::make_shared<PythonCode>(compiler_,
                                        std::bit_cast<void*>(nb::cast<std::uintptr_t>(address)));
  }

  [[nodiscard]] std::string assembly(const std::string& source) const override {
    const nb::gil_scoped_acquire gil;
    return nb::cast<std::string>(compiler_->attr("assembly")(source));
  }

 private:
  SharedObject compiler_;
  std::string identity_;
};

}  // namespace

void bind_toolchain(nb::module_& module) {
  module.def("cache_directory", cache::default_directory);
  nb::class_<KernelCache>(module, "KernelCache")
      .def(nb::new_([](const nb::object& compiler, std::optional<std::filesystem::path> directory) {
             return std::make_shared<KernelCache>(std::make_shared<PythonToolchain>(compiler),
                                                  std::move(directory));
           }),
           "compiler"_a, "directory"_a.none())
      .def(
          "entry",
          [](KernelCache& cache, const std::string& source) {
            return std::bit_cast<std::uintptr_t>(cache.get(source)->entry(cpu::kKernelSymbol));
          },
          "source"_a, nb::call_guard<nb::gil_scoped_release>(),
          "The address of the compiled kernel, valid for as long as the cache lives.")
      .def(
          "assembly",
          [](const KernelCache& cache, const std::string& source) {
            return cache.toolchain().assembly(source);
          },
          "source"_a)
      .def_prop_ro("memory_hits", [](const KernelCache& c) { return c.counters().memory_hits; })
      .def_prop_ro("disk_hits", [](const KernelCache& c) { return c.counters().disk_hits; })
      .def_prop_ro("compiles", [](const KernelCache& c) { return c.counters().compiles; });

  const nb::class_<runtime::Backend> backend(module, "Backend");
  module.def(
      "cpu_backend",
      [](std::shared_ptr<KernelCache> cache, const std::string& features,
         std::optional<int> vector_bytes) {
        cpu::Target target = cpu::target_from_features(features);
        target.vector_bytes = vector_bytes.value_or(target.vector_bytes);
        return runtime::make_cpu_backend(std::move(cache), target);
      },
      "cache"_a, "features"_a, "vector_bytes"_a.none());
}

}  // namespace tiga::python
