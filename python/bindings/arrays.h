// Flat arrays that cross as NumPy's, with no copy.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <span>

namespace tiga::python {

template <typename Item>
using VectorIn =
    nanobind::ndarray<Item, nanobind::ndim<1>, nanobind::c_contig, nanobind::device::cpu>;
template <typename Item>
using VectorOut = nanobind::ndarray<nanobind::numpy, Item, nanobind::ndim<1>>;
using Ids = VectorIn<const std::int64_t>;
using Unlocked = nanobind::call_guard<nanobind::gil_scoped_release>;

template <typename Item>
std::span<Item> span_of(const VectorIn<Item>& vector) {
  return {vector.data(), vector.size()};
}

}  // namespace tiga::python
