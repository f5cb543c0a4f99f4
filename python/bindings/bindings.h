// The parts of the extension module. Each converts arguments and forwards to the C++ library.
#pragma once

#include <nanobind/nanobind.h>

namespace tiga::python {

void bind_support(nanobind::module_& module);
void bind_program(nanobind::module_& module);
void bind_mistakes(nanobind::module_& module);
void bind_function(nanobind::module_& module);
void bind_flow(nanobind::module_& module);
void bind_graph(nanobind::module_& module);
void bind_batch(nanobind::module_& module);
void bind_files(nanobind::module_& module);
void bind_partition(nanobind::module_& module);
void bind_index_graph(nanobind::module_& module);
void bind_implicit(nanobind::module_& module);
void bind_split_graph(nanobind::module_& module);
void bind_toolchain(nanobind::module_& module);
void bind_cuda(nanobind::module_& module);
void bind_search(nanobind::module_& module);

}  // namespace tiga::python
