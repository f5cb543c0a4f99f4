// Lending Python's threads and its Ctrl-C to the C++ library.
#pragma once

#include <nanobind/nanobind.h>

#include "support/parallel.h"

namespace tiga::python {

/// Runs Python's signal handlers and throws what they raise. The caller need not hold the GIL.
inline void check_signals() {
  const nanobind::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
}

/// Workers for one call from Python.
inline Workers interruptible(int threads) {
  return {.threads = threads, .check_interrupt = check_signals};
}

}  // namespace tiga::python
