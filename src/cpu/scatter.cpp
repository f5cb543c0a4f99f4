#include "cpu/scatter.h"

#include <cstring>
#include <thread>

namespace tiga::cpu {
namespace {

/// Edges ahead whose sums are prefetched; within the padding of the neighbours.
constexpr std::int64_t kAhead = 8;
constexpr std::int64_t kCacheLine = 64;

template <typename Real, typename Index>
void add_rows(const Sums& sums, const std::byte* values, std::span<const Index> nodes) {
  auto* const all = static_cast<Real*>(sums.data);
  const auto* term = reinterpret_cast<const Real*>(values);
  const std::int64_t size = sums.size;
  for (const Index& node : nodes) {
    const Real* later = all + ((&node)[kAhead] * size);
    for (std::int64_t i = 0; i < size; i += kCacheLine / sizeof(Real))
      __builtin_prefetch(later + i, 1);
    Real* sum = all + (node * size);
#pragma omp simd
    for (std::int64_t i = 0; i < size; ++i) sum[i] += term[i];
    term += size;
  }
}

}  // namespace

Scatterer::Scatterer(std::span<const Sums> sums, const Adjacency& adjacency)
    : sums_(sums), adjacency_(adjacency) {
  for (const Sums& each : sums) {
    if (each.items > 0) std::memset(each.data, 0, each.items * each.size * size_of(each.dtype));
  }
}

void Scatterer::add(std::int64_t turn, const Chunk& chunk, const std::byte* spill) {
  while (turn_.load(std::memory_order_acquire) != turn) std::this_thread::yield();
  for (const Sums& sums : spill == nullptr ? std::span<const Sums>() : sums_) {
    adjacency_.neighbours.visit([&]<typename Index>(const Index* neighbours) {
      (sums.dtype == DType::F32
           ? add_rows<float, Index>
           : add_rows<double, Index>)(sums, spill + (sums.offset * spill_capacity(chunk)),
                                      {neighbours + chunk.first_edge, neighbours + chunk.end_edge});
    });
  }
  turn_.store(turn + 1, std::memory_order_release);
}

}  // namespace tiga::cpu
