// What the bindings of graph algorithms share: ids by address, and work outside the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <bit>
#include <cstdint>
#include <tuple>

#include "graph/graph.h"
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

/// The same, on as many threads as PyTorch has.
template <typename Work>
auto without_gil(const Work& work) {
  return without_gil(
      nanobind::cast<int>(nanobind::module_::import_("torch").attr("get_num_threads")()), work);
}

using Count = std::optional<std::int64_t>;

/// `names` are those of src, dst, num_src and num_dst, and must outlive the options.
inline CooOptions coo_options(Count num_src, Count num_dst, const std::array<std::string, 4>& names,
                              bool wide) {
  return {num_src, num_dst, wide, {names[0], names[1], names[2], names[3]}};
}

/// A torch tensor, which is its type in the stub.
struct Tensor : nanobind::object {
  static constexpr auto Name = nanobind::detail::const_name("torch.Tensor");  // NOLINT
  using object::object;
  explicit Tensor(object tensor) : object(std::move(tensor)) {}
};

inline Tensor to_tensor(const IndexBuffer& ids) {
  const nanobind::capsule owner(
      new IndexBuffer(ids), [](void* held) noexcept { delete static_cast<IndexBuffer*>(held); });
  const nanobind::ndarray<nanobind::numpy, std::int64_t> array(
      ids.data(), {static_cast<std::size_t>(ids.size())}, owner);
  return Tensor(nanobind::module_::import_("torch").attr("from_numpy")(array));
}

inline IndexBuffer widen(IndexSpan ids, const Workers& workers) {
  IndexBuffer copy(ids.size(), DType::I64);
  copy_indices(ids, copy, workers);
  return copy;
}

}  // namespace tiga::python
