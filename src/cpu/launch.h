// Runs one step's kernel over all its work, on the host's threads.
//
// Which thread takes which work never changes a result. Rows are written by one call each, long
// rows merge their pieces in order, totals have a fixed number of partial sums that are added in
// order, and scattered values are added in the order of their edges.
#pragma once

#include "cpu/abi.h"
#include "cpu/scatter.h"
#include "cpu/schedule.h"
#include "graph/pages.h"

namespace tiga::cpu {

using KernelCall = FunctionRef<void(const Arguments&, const Work&)>;

struct Launch {
  Entry entry = nullptr;
  const Needs* needs = nullptr;
  std::vector<Slot> slots;
  /// The rows of a traversal, or null for a map.
  const Adjacency* adjacency = nullptr;
  /// The items of a map, or the nodes that the rows' neighbours are among.
  std::int64_t items = 0;
  std::vector<Sums> totals, scatters;
  /// If the rows are not all of the graph's: as in `runtime::Portion`.
  std::int64_t first_row = 0;
  bool adds_totals = false, adds_scatters = false;
  const Page* page = nullptr;
  /// For rows with no adjacency: their chunks, and what makes the kernel's calls for one of them.
  std::span<const Chunk> chunks;
  std::function<void(const Chunk&, const Arguments&, KernelCall)> divide;
};

/// Chunks of `each` rows, every row of which has about `degree` edges.
std::vector<Chunk> even_chunks(std::int64_t rows, std::int64_t degree, std::int64_t each);

/// Makes a kernel read these arrays of an adjacency, whose first row is `first_row`.
void point_at_rows(Arguments& arguments, IndexSpan starts, std::int64_t first_row,
                   IndexSpan neighbours, IndexSpan ids, bool is_page);

/// Whether work of this cost gains from more than one thread. Waking them takes microseconds, which
/// a scalar flux on a mesh repays from about 2,000 nodes.
constexpr bool is_worth_threads(ir::Cost cost) { return cost > 64'000; }

/// One call of a kernel. Throws the error that a failed check stands for.
void call_kernel(Entry entry, const Arguments& arguments, Work work);

/// Runs one step, with its further sweeps if it has any. Throws the error that a failed check
/// stands for.
void launch(std::span<const Launch> sweeps, const Workers& workers);

}  // namespace tiga::cpu
