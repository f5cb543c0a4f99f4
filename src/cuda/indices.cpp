#include "cuda/indices.h"

#include "cuda/adjacency.h"

namespace tiga::cuda {

void take(const Queue& queue, const Indices& from, const Indices& order, const Indices& to) {
  queue.launch(Utility::Graph, "take", queue.grid_for(to.size), from, order, to.size, to);
}

Indices copy_as(const Queue& queue, const Indices& from, DType dtype) {
  Indices copy = queue.indices(from.size, dtype);
  take(queue, from, {}, copy);
  return copy;
}

Indices part_of(const Indices& whole, std::int64_t first, std::int64_t size) {
  return {static_cast<std::byte*>(whole.data) + (first * size_of(whole.dtype)), size, whole.dtype,
          whole.owner};
}

std::int64_t DeviceIds::at(std::int64_t position) const {
  const void* address = part_of(ids_, position, 1).data;
  return ids_.dtype == DType::I32 ? queue_.fetch<std::int32_t>(address, kBuilding)
                                  : queue_.fetch<std::int64_t>(address, kBuilding);
}

std::array<std::uint64_t, 3> DeviceIds::survey(std::uint64_t bound) const {
  using Found = std::array<std::uint64_t, 3>;
  const Memory found = queue_.host().allocate(sizeof(Found));
  queue_.fill(found.get(), 0xff, sizeof(Found));
  queue_.launch(Utility::Graph, "survey", queue_.grid_for(ids_.size), ids_, ids_.size, bound,
                found.get());
  return queue_.fetch<Found>(found.get(), kBuilding);
}

}  // namespace tiga::cuda
