#include "cpu/scatter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <thread>

#include "cpu/target.h"

namespace tiga::cpu {
namespace {

/// Edges ahead whose sums are prefetched.
constexpr std::int64_t kSumsAhead = 24;
static_assert(kSumsAhead < kIndexPadding, "the edges ahead are read unclamped");
/// All copies together have this many bytes an edge, or up to twice that: a transposed graph has 8.
constexpr std::int64_t kCopyBytesPerEdge = 1;
constexpr std::int64_t kMostCopies = 32;
/// Sums this narrow are scattered even where adding is most of the work, so they never take turns.
constexpr std::int64_t kNarrow = 2;
/// Elements merged at a time, which stay in the nearest cache across the copies.
constexpr std::int64_t kMergeGrain = 4096;

template <typename Real, typename Index>
void add_rows(void* data, std::int64_t size, const std::byte* values,
              std::span<const Index> nodes) {
  auto* const all = static_cast<Real*>(data);
  const auto* term = reinterpret_cast<const Real*>(values);
  if (size == 1) {
    for (const Index node : nodes) all[node] += *term++;
    return;
  }
  for (const Index& node : nodes) {
    const Real* later = all + ((&node)[kSumsAhead] * size);
    for (std::int64_t i = 0; i < size; i += kCacheLine / sizeof(Real))
      __builtin_prefetch(later + i, 0, 2);  // to the second level, which can await more lines
    Real* sum = all + (node * size);
#pragma omp simd
    for (std::int64_t i = 0; i < size; ++i) sum[i] += term[i];
    term += size;
  }
}

template <typename Real>
void add_range(void* into, const void* from, std::int64_t first, std::int64_t end) {
#pragma omp simd
  for (std::int64_t i = first; i < end; ++i)
    static_cast<Real*>(into)[i] += static_cast<const Real*>(from)[i];
}

}  // namespace

std::int64_t copies_for(std::span<const Sums> sums, const Adjacency& adjacency, std::int64_t most) {
  std::int64_t bytes = 1;
  std::int64_t size = 0;
  for (const Sums& each : sums) {
    bytes += each.bytes();
    size += each.size;
  }
  const std::int64_t repaid =
      std::max<std::int64_t>(adjacency.edges * kCopyBytesPerEdge / bytes, size <= kNarrow ? 2 : 1);
  // The count must not depend on the threads, and a power of two divides among the usual numbers.
  const auto even = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(repaid));
  return std::max<std::int64_t>(std::min({even, kMostCopies, most}), 1);
}

Scatterer::Scatterer(std::span<const Sums> sums, const Adjacency& adjacency, std::int64_t copies,
                     bool adds)
    : sums_(sums), adjacency_(adjacency), copies_(copies) {
  for (const Sums& each : sums) {
    const Buffer& buffer = buffers_.emplace_back(copies - 1, each.bytes(), "copies of a gradient");
    if (each.bytes() > 0 && !adds) std::memset(each.data, 0, each.bytes());
    if (buffer.data() != nullptr) std::memset(buffer.data(), 0, (copies - 1) * each.bytes());
  }
}

void* Scatterer::data_of(std::size_t sums, std::int64_t copy) const {
  return copy == 0 ? sums_[sums].data : buffers_[sums].data() + ((copy - 1) * sums_[sums].bytes());
}

void Scatterer::add_in_turn(std::int64_t turn, const Chunk& chunk, const std::byte* spill) {
  while (turn_.load(std::memory_order_acquire) != turn) std::this_thread::yield();
  if (spill != nullptr) add_to_copy(0, chunk, spill);
  turn_.store(turn + 1, std::memory_order_release);
}

void Scatterer::add_to_copy(std::int64_t copy, const Chunk& chunk, const std::byte* spill) const {
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    const Sums& sums = sums_[i];
    adjacency_.neighbours.visit([&]<typename Index>(const Index* neighbours) {
      (sums.dtype == DType::F32
           ? add_rows<float, Index>
           : add_rows<double, Index>)(data_of(i, copy), sums.size,
                                      spill + (sums.offset * spill_capacity(chunk)),
                                      {neighbours + chunk.first_edge, neighbours + chunk.end_edge});
    });
  }
}

void Scatterer::merge_copies(int threads) const {
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    const Sums& sums = sums_[i];
    parallel_ranges(sums.items * sums.size, kMergeGrain, {.threads = threads},
                    [&](std::int64_t first, std::int64_t end) {
                      for (std::int64_t copy = 1; copy < copies_; ++copy) {
                        (sums.dtype == DType::F32
                             ? add_range<float>
                             : add_range<double>)(sums.data, data_of(i, copy), first, end);
                      }
                    });
  }
}

}  // namespace tiga::cpu
