#include "cpu/scatter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "support/parallel.h"

namespace tiga::cpu {
namespace {

/// Nodes are dealt to their owners in runs of 2^4: no two share a cache line, and even the few
/// hundred neighbours of one round of a mesh are spread over all owners.
constexpr int kOwnerShift = 4;
/// Edges are sifted for an owner so many at a time, without branches, and their sums prefetched.
constexpr std::int64_t kBatch = 64;

struct Owned {
  std::int64_t edge, node;
};

template <typename Real>
void add_rows(const Scatter& scatter, const void* buffer, std::span<const Owned> owned) {
  auto* const sums = static_cast<Real*>(scatter.data);
  const std::int64_t size = scatter.size;
  for (const auto [edge, node] : owned) __builtin_prefetch(sums + (node * size), 1);
  for (const auto [edge, node] : owned) {
    Real* sum = sums + (node * size);
    const Real* term = static_cast<const Real*>(buffer) + (edge * size);
#pragma omp simd
    for (std::int64_t i = 0; i < size; ++i) sum[i] += term[i];
  }
}

}  // namespace

Spill::Spill(std::span<const Scatter> scatters, std::span<Slot> slots)
    : scatters_(scatters), slots_(slots) {
  for (const Scatter& scatter : scatters) {
    if (scatter.nodes > 0) std::memset(scatter.data, 0, scatter.nodes * scatter.item_bytes());
  }
}

std::int64_t Spill::edge_bytes() const {
  std::int64_t bytes = 0;
  for (const Scatter& scatter : scatters_) bytes += scatter.item_bytes();
  return std::max<std::int64_t>(bytes, 1);
}

void Spill::reserve(std::int64_t edges) {
  if (edges <= capacity_) return;
  capacity_ = edges + (edges / 8);  // rounds differ a little
  buffers_.clear();
  for (const Scatter& scatter : scatters_) {
    buffers_.emplace_back(capacity_, scatter.item_bytes(), "the values of one round of edges");
    slots_[scatter.slot].data = buffers_.back().data();
  }
}

void Spill::add(IndexSpan neighbours, std::int64_t first, std::int64_t end, int threads) const {
  const std::int64_t owners = std::bit_floor(static_cast<unsigned>(threads));
  parallel_for(owners, threads, [&](std::int64_t owner, int /*worker*/) {
    std::array<Owned, kBatch + 1> owned{};
    for (std::int64_t start = first; start < end; start += kBatch) {
      std::size_t count = 0;
      neighbours.visit([&](const auto* nodes) {
        for (std::int64_t edge = start; edge < std::min(start + kBatch, end); ++edge) {
          owned[count] = {edge - first, nodes[edge]};
          count += ((nodes[edge] >> kOwnerShift) & (owners - 1)) == owner ? 1 : 0;
        }
      });
      for (std::size_t i = 0; i < scatters_.size(); ++i) {
        (scatters_[i].dtype == DType::F32
             ? add_rows<float>
             : add_rows<double>)(scatters_[i], buffers_[i].data(), std::span(owned).first(count));
      }
    }
  });
}

}  // namespace tiga::cpu
