// Parallel loops. They run on OpenMP because the host's threads, PyTorch's among them, are then the
// same threads as ours: a pool of our own would compete with ones that are still spinning.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>

#include "support/function_ref.h"

namespace tiga {

/// Short enough that Ctrl-C feels immediate, long enough that taking an interpreter's lock is free.
inline constexpr std::chrono::milliseconds kInterruptPeriod{50};

/// What the host lends to one call. Not to be shared between calling threads.
struct Workers {
  using Clock = std::chrono::steady_clock;

  int threads = 1;
  /// Throws to abandon the work. May be empty. Runs on the calling thread only.
  std::function<void()> check_interrupt;
  /// Kept across loops, so that a long series of short loops can be interrupted too.
  mutable Clock::time_point next_check = Clock::now() + kInterruptPeriod;

  /// Runs `check_interrupt` if it is due.
  void poll() const;
};

using TaskBody = FunctionRef<void(std::int64_t task, int worker)>;

/// Runs `body` once for each task in [0, tasks), handing the next task to whichever worker is free.
/// `worker` is below both `tasks` and max(threads, 1), and the calling thread is worker 0. After a
/// body throws no task starts, and the exception is rethrown here once the running ones have ended.
/// Every worker has the caller's floating-point modes.
///
/// One task, one thread or a forked process (where GNU OpenMP would hang) runs inline, in order.
void parallel_for(std::int64_t tasks, int threads, TaskBody body);

/// The same, with worker 0 polling for an interrupt before each of its tasks.
void parallel_for(std::int64_t tasks, const Workers& workers, TaskBody body);

/// Runs `body` on consecutive ranges of `grain` items, the last maybe shorter, that cover
/// [0, count).
void parallel_ranges(std::int64_t count, std::int64_t grain, const Workers& workers,
                     FunctionRef<void(std::int64_t first, std::int64_t end)> body);

}  // namespace tiga
