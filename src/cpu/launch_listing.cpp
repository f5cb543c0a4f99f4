#include "cpu/launch_listing.h"

#include <algorithm>

namespace tiga::cpu {
namespace {

/// Edges in a chunk of a large grid. With a quarter of this, allocating the lists is 5% of a sum.
constexpr std::int64_t kMostListedEdges = 32768;
/// A smaller grid still has this many chunks for the threads to share.
constexpr std::int64_t kFewestListings = 64;

}  // namespace

void launch_listing(const ImplicitGraph& graph, Side rows, const Extras& extras,
                    std::size_t offsets, Launch launch, const Workers& workers) {
  const std::int64_t taps = graph.rule(rows, true).taps;
  const std::int64_t edges =
      std::clamp(graph.num_edges() / kFewestListings, kChunkWork, kMostListedEdges);
  const std::vector<Chunk> chunks = even_chunks(graph.num(rows), taps, 1 + (edges / (taps + 1)));
  launch.chunks = chunks;
  launch.divide = [&](const Chunk& chunk, const Arguments& common, KernelCall call) {
    const RowArrays listed = list_arrays(graph, rows, chunk.first_row, chunk.end_row, extras, {});
    Arguments arguments = common;
    point_at_rows(arguments, listed.starts.view(), chunk.first_row, listed.neighbours.view(),
                  listed.ids.view(), false);
    arguments.is_local = 1;
    std::vector<Slot> slots;
    if (extras.offsets) {
      slots = launch.slots;
      slots[offsets].data = listed.offsets.data();
      arguments.slots = slots.data();
    }
    call(arguments, {chunk.first_row, chunk.end_row, 0, listed.neighbours.size()});
  };
  cpu::launch({&launch, 1}, workers);
}

}  // namespace tiga::cpu
