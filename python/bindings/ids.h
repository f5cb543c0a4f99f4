// What the bindings of graph algorithms share: ids by address, and work outside the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <bit>
#include <cstdint>
#include <tuple>

#include "graph/index_array.h"
#include "workers.h"

namespace tiga::python {

/// The address, length and dtype of a contiguous tensor that the caller keeps alive.
using IdsIn = std::tuple<std::uintptr_t, std::int64_t, DType>;

inline IndexSpan to_span(const IdsIn& ids) {
  const auto [address, size, dtype] = ids;
  return {std::bit_cast<const void*>(address), size, dtype};
}

/// Runs `work(workers)` while other Python threads may run.
template <typename Work>
auto without_gil(int threads, const Work& work) {
  const nanobind::gil_scoped_release released;
  return work(interruptible(threads));
}

}  // namespace tiga::python
