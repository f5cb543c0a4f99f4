// Running an executable on torch tensors. The extension does not link against torch: it calls the
// tensors' Python methods, and reads their memory through `data_ptr`.
#pragma once

#include <nanobind/nanobind.h>

#include "runtime/executable.h"

namespace tiga::python {

/// `services` is the tuple that `tiga._tensors` defines. Returns a list of tensors.
nanobind::list run_on_tensors(const runtime::Executable& executable, const AnyGraph& graph,
                              const nanobind::sequence& inputs, const nanobind::tuple& services);

}  // namespace tiga::python
