#include "cpu/launch.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>

#include "support/arithmetic.h"
#include "support/buffer.h"

namespace tiga::cpu {
namespace {

/// A task is a run of chunks. So many for each thread even out the load, yet keep streams long.
constexpr std::int64_t kTasksPerThread = 32;
/// Items in one chunk of a map, unless they are so wide that fewer are this much work.
constexpr std::int64_t kMapChunk = 512;
constexpr ir::Cost kMapChunkCost = 1 << 22;

/// How many partial totals to keep, which is also how many tasks there are. Small ones are enough
/// for a large machine. Large ones are as many as the work repays clearing and adding, within a
/// budget.
std::int64_t count_records(std::int64_t record_bytes, ir::Cost work) {
  constexpr std::int64_t kMost = 256;
  constexpr std::int64_t kFreeBytes = std::int64_t{4} << 20;
  constexpr std::int64_t kMostLarge = 32;
  constexpr std::int64_t kMostBytes = std::int64_t{128} << 20;
  const auto repaid =
      static_cast<std::int64_t>(work / (8 * ir::kMemoryCost * static_cast<ir::Cost>(record_bytes)));
  const std::int64_t large = std::min({repaid, kMostLarge, kMostBytes / record_bytes});
  return std::clamp(std::max(kFreeBytes / record_bytes, large), std::int64_t{2}, kMost);
}

template <typename Real>
void add_partials(const Sums& total, const std::byte* records, std::int64_t count,
                  std::int64_t record_bytes, bool adds) {
  std::vector<double> sums(total.size);
  if (adds) std::copy_n(static_cast<const Real*>(total.data), total.size, sums.begin());
  for (std::int64_t i = 0; i < count; ++i) {
    const auto* part = reinterpret_cast<const Real*>(records + (i * record_bytes) + total.offset);
    std::ranges::transform(sums, std::span(part, total.size), sums.begin(), std::plus{});
  }
  std::ranges::copy(sums, static_cast<Real*>(total.data));
}

class Launcher {
 public:
  Launcher(const Launch& launch, ir::Cost cost, const Workers& workers)
      : launch_(launch), needs_(*launch.needs), workers_(workers) {
    arguments_ = {.slots = launch.slots.data(), .capacity = needs_.capacity};
    if (launch.adjacency != nullptr) {
      bind(*launch.adjacency);
    } else if (launch.divide) {
      chunks_ = launch.chunks;
    } else {
      chunks_ = own_chunks_ = map_chunks(launch.items, cost);
    }
    const std::int64_t items =
        chunks_.empty() ? 0 : chunks_.back().end_row + chunks_.back().end_edge;
    const ir::Cost work = cost * static_cast<ir::Cost>(items);
    if (is_worth_threads(work)) threads_ = std::max(workers.threads, 1);
    if (needs_.totals_record > 0) {
      records_ = count_records(needs_.totals_record, work);
      records_ = std::clamp<std::int64_t>(std::ssize(chunks_), 1, records_);
      totals_ = Buffer(records_, needs_.totals_record, "partial totals");
      std::memset(totals_.data(), 0, records_ * needs_.totals_record);
    }
    for (const Chunk& chunk : launch.scatters.empty() ? std::span<const Chunk>() : chunks_) {
      spill_bytes_ = std::max(spill_bytes_, spill_capacity(chunk) * needs_.spill_record);
    }
    worker_bytes_ = needs_.scratch +
                    round_up(needs_.edge_scratch * arguments_.capacity, kAlignment) + spill_bytes_;
    scratch_ = Buffer(std::clamp<std::int64_t>(std::ssize(chunks_), 1, threads_), worker_bytes_,
                      "a kernel's scratch memory");
  }

  void run() {
    if (launch_.scatters.empty()) {
      for_each_chunk(usual_tasks(), [&](const Chunk& chunk, std::int64_t task, int worker) {
        call(chunk, task, worker);
      });
    } else {
      run_scattering();
    }
    if (launch_.adjacency != nullptr && !needs_.whole_rows()) finish_long_rows();

    for (const Sums& total : launch_.totals) {
      (total.dtype == DType::F32 ? add_partials<float>
                                 : add_partials<double>)(total, totals_.data(), records_,
                                                         needs_.totals_record, launch_.adds_totals);
    }
  }

  /// Whole rows get every sweep at once. A long row's pieces must all be merged between sweeps.
  static void run_sweeps(const std::deque<Launcher>& sweeps) {
    sweeps[0].for_each_chunk(sweeps[0].usual_tasks(),
                             [&](const Chunk& chunk, std::int64_t /*task*/, int worker) {
                               if (chunk.piece != Chunk::kWholeRows) return;
                               for (const Launcher& sweep : sweeps) sweep.call(chunk, 0, worker);
                             });
    if (sweeps[0].launch_.adjacency->long_rows.empty()) return;
    for (const Launcher& sweep : sweeps) {
      sweep.for_each_chunk(sweep.usual_tasks(),
                           [&](const Chunk& chunk, std::int64_t /*task*/, int worker) {
                             if (chunk.piece != Chunk::kWholeRows) sweep.call(chunk, 0, worker);
                           });
      sweep.finish_long_rows();
    }
  }

 private:
  static std::vector<Chunk> map_chunks(std::int64_t items, ir::Cost cost) {
    std::int64_t length = kMapChunk;
    while (length > 1 && cost * static_cast<ir::Cost>(length) > kMapChunkCost) length /= 2;
    return even_chunks(items, 0, length);
  }

  void bind(const Adjacency& adjacency) {
    const bool is_page = launch_.page != nullptr;
    point_at_rows(arguments_, adjacency.offsets, launch_.first_row, adjacency.neighbours,
                  is_page ? launch_.page->edge_ids : adjacency.edge_ids, is_page);
    arguments_.is_local = adjacency.is_local ? 1 : 0;
    arguments_.is_regular = adjacency.is_regular ? 1 : 0;
    arguments_.others = launch_.items;
    chunks_ = adjacency.chunks;
    if (!needs_.whole_rows()) {
      pieces_ = Buffer(adjacency.num_pieces(), needs_.piece_record, "the pieces of long rows");
      arguments_.pieces = pieces_.data();
      return;
    }
    for (Chunk chunk : adjacency.chunks) {
      if (!own_chunks_.empty() && own_chunks_.back().first_row == chunk.first_row) {
        chunk.first_edge = own_chunks_.back().first_edge;
        own_chunks_.pop_back();
      }
      chunk.piece = Chunk::kWholeRows;
      own_chunks_.push_back(chunk);
      const std::int64_t capacity =
          round_up(chunk.end_edge - chunk.first_edge, kCapacityUnit) + kCapacityUnit;
      arguments_.capacity = std::max(arguments_.capacity, capacity);
    }
    chunks_ = own_chunks_;
  }

  void call(const Arguments& arguments, Work work, std::int64_t record, int worker) const {
    work.first_row += launch_.first_row;
    work.end_row += launch_.first_row;
    work.totals = totals_.data() + (record * needs_.totals_record);
    work.scratch = scratch_.data() + (worker * worker_bytes_);
    work.edge_scratch = work.scratch + needs_.scratch;
    work.spill = spill_of(worker);
    call_kernel(launch_.entry, arguments, work);
  }

  void call(const Chunk& chunk, std::int64_t record, int worker) const {
    const auto once = [&](const Arguments& arguments, const Work& work) {
      call(arguments, work, record, worker);
    };
    if (launch_.divide) return launch_.divide(chunk, arguments_, once);
    once(arguments_,
         {chunk.first_row, chunk.end_row, chunk.first_edge, chunk.end_edge, chunk.piece});
  }

  void for_each_chunk(std::int64_t tasks,
                      FunctionRef<void(const Chunk&, std::int64_t task, int worker)> body) const {
    const std::int64_t count = std::ssize(chunks_);
    // Tasks that run at once are far apart. Neighbours would fault on the same fresh huge page, and
    // each clear one.
    const std::int64_t apart = ceil_div(tasks, threads_);
    const std::int64_t lanes = tasks == 0 ? 0 : ceil_div(tasks, apart);
    parallel_for(apart * lanes, threads_, [&](std::int64_t turn, int worker) {
      const std::int64_t task = (turn % lanes * apart) + (turn / lanes);
      for (std::int64_t i = task * count / tasks; task < tasks && i < (task + 1) * count / tasks;
           ++i) {
        if (worker == 0 && i > 0) workers_.poll();
        body(chunks_[i], task, worker);
      }
    });
  }

  [[nodiscard]] std::int64_t usual_tasks() const {
    return std::min(std::ssize(chunks_), records_ > 0 ? records_ : threads_ * kTasksPerThread);
  }

  void run_scattering() const {
    const std::int64_t copies = copies_for(launch_.scatters, *launch_.adjacency,
                                           records_ > 0 ? records_ : std::ssize(chunks_));
    Scatterer scatterer(launch_.scatters, *launch_.adjacency, copies, launch_.adds_scatters);
    if (copies == 1) return run_in_turns(scatterer);
    for_each_chunk(copies, [&](const Chunk& chunk, std::int64_t task, int worker) {
      call(chunk, task, worker);
      scatterer.add_to_copy(task, chunk, spill_of(worker));
    });
    scatterer.merge_copies(threads_);
  }

  void run_in_turns(Scatterer& scatterer) const {
    // Chunks end in order, so with no more threads than records, none under way share a record.
    const bool shares = records_ > 0 && records_ < std::ssize(chunks_);
    const int threads =
        shares ? static_cast<int>(std::min<std::int64_t>(threads_, records_)) : threads_;
    parallel_for(std::ssize(chunks_), threads, [&](std::int64_t turn, int worker) {
      const Chunk& chunk = chunks_[turn];
      try {
        if (worker == 0) workers_.poll();
        call(chunk, turn % std::max<std::int64_t>(records_, 1), worker);
      } catch (...) {
        scatterer.add_in_turn(turn, chunk, nullptr);
        throw;
      }
      scatterer.add_in_turn(turn, chunk, spill_of(worker));
    });
  }

  [[nodiscard]] std::byte* spill_of(int worker) const {
    return scratch_.data() + ((worker + 1) * worker_bytes_) - spill_bytes_;
  }

  void finish_long_rows() const {
    for (const LongRow& row : launch_.adjacency->long_rows) {
      const std::int64_t edge = launch_.adjacency->offsets[row.row];
      call(
          arguments_,
          Work{row.row, row.row + 1, edge, edge, Chunk::kWholeRows, row.first_piece, row.end_piece},
          0, 0);
    }
  }

  const Launch& launch_;
  const Needs& needs_;
  const Workers& workers_;
  Arguments arguments_;

  std::vector<Chunk> own_chunks_;
  std::span<const Chunk> chunks_;
  int threads_ = 1;
  std::int64_t worker_bytes_ = 0, spill_bytes_ = 0, records_ = 0;
  Buffer scratch_, pieces_, totals_;
};

}  // namespace

std::vector<Chunk> even_chunks(std::int64_t rows, std::int64_t degree, std::int64_t each) {
  std::vector<Chunk> chunks;
  for (std::int64_t first = 0; first < rows; first += each) {
    const std::int64_t end = std::min(first + each, rows);
    chunks.push_back({first, end, first * degree, end * degree});
  }
  return chunks;
}

void point_at_rows(Arguments& arguments, IndexSpan starts, std::int64_t first_row,
                   IndexSpan neighbours, IndexSpan ids, bool is_page) {
  arguments.offsets = std::bit_cast<const void*>(std::bit_cast<std::int64_t>(starts.data()) -
                                                 (first_row * size_of(starts.dtype())));
  arguments.neighbours = neighbours.data();
  arguments.id_use = static_cast<int>(kernel::use_of_ids(!ids.empty(), is_page));
  arguments.edge_ids = ids.empty() ? arguments.neighbours : ids.data();
}

void call_kernel(Entry entry, const Arguments& arguments, Work work) {
  Status status;
  work.status = &status;
  entry(&arguments, &work);
  if (status.fault != 0)
    ir::raise(static_cast<ir::Fault>(status.fault), status.value, status.length);
}

void launch(std::span<const Launch> sweeps, const Workers& workers) {
  if (sweeps.size() == 1) return Launcher(sweeps[0], sweeps[0].needs->cost, workers).run();
  ir::Cost cost = 0;
  for (const Launch& sweep : sweeps) cost += sweep.needs->cost;
  std::deque<Launcher> launchers;
  for (const Launch& sweep : sweeps) launchers.emplace_back(sweep, cost, workers);
  Launcher::run_sweeps(launchers);
}

}  // namespace tiga::cpu
