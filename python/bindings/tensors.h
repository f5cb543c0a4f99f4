// Running an executable on torch tensors, whose memory it reads through `data_ptr`.
#pragma once

#include <nanobind/nanobind.h>

#include "runtime/executable.h"

namespace tiga::python {

/// `functions` are the `Services` of the graph's device. Returns a list of tensors.
nanobind::list run_on_tensors(const runtime::Executable& executable, const AnyGraph& graph,
                              const nanobind::sequence& inputs, const nanobind::tuple& functions);

/// The same as a `runtime::Loop`. Returns the last iteration's tensors, and how many there were.
nanobind::tuple iterate_on_tensors(const runtime::Executable& executable, const AnyGraph& graph,
                                   const nanobind::sequence& inputs,
                                   const nanobind::tuple& functions,
                                   std::vector<std::optional<std::size_t>> carried,
                                   std::optional<std::size_t> condition, std::int64_t iterations);

}  // namespace tiga::python
