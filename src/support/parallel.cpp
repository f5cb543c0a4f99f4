#include "support/parallel.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <exception>
#include <fstream>
#include <sstream>
#include <string>

#include "support/arithmetic.h"

namespace tiga {
namespace {

/// Whether Linux says that this process was forked and has not called exec since.
bool forked_without_exec() {
  constexpr unsigned kForkNoExec = 0x40;  // PF_FORKNOEXEC
  constexpr int kFieldsBeforeFlags = 6;   // counted from the end of the name; see proc(5)
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  for (int field = 0; field < kFieldsBeforeFlags; ++field) fields >> line;
  unsigned flags = 0;
  fields >> flags;
  return (flags & kForkNoExec) != 0;
}

// A forked child inherits OpenMP's record of its threads but not the threads, and waits for them
// for ever. The fork may have come before this library was loaded, when no handler of ours could
// see it, so the kernel is asked about that one.
class ForkWatch {
 public:
  ForkWatch() noexcept : forked_(forked_without_exec()) {
    pthread_atfork(nullptr, nullptr, [] { instance().forked_ = true; });
  }

  static ForkWatch& instance() noexcept {
    static ForkWatch watch;
    return watch;
  }

  [[nodiscard]] bool forked() const { return forked_; }

 private:
  bool forked_;  // written only in a new child, which has one thread
};

// Watching starts at load time: the host may use OpenMP and fork before our first loop.
const ForkWatch& fork_watch = ForkWatch::instance();

/// Lends a thread another's floating-point modes. PyTorch sets the one that flushes denormals on
/// the calling thread alone, and a result must not depend on which thread took a task.
class BorrowedModes {
 public:
  explicit BorrowedModes(const std::fenv_t& modes) {
    std::fegetenv(&own_);
    std::fesetenv(&modes);
  }
  BorrowedModes(const BorrowedModes&) = delete;
  BorrowedModes& operator=(const BorrowedModes&) = delete;
  ~BorrowedModes() { std::fesetenv(&own_); }

 private:
  std::fenv_t own_{};
};

void run_on_team(std::int64_t tasks, int threads, TaskBody body) {
  std::atomic<std::int64_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  std::fenv_t modes{};
  std::fegetenv(&modes);
  // The team keeps the host's size even when tasks are fewer: GNU OpenMP ends the threads that a
  // smaller team leaves out, and the host's next loop would have to start them again.
#pragma omp parallel for num_threads(threads) schedule(static, 1)
  for (int worker = 0; worker < threads; ++worker) {
    if (worker >= tasks) continue;
    const BorrowedModes borrowed(modes);
    try {
      for (std::int64_t task = next++; task < tasks; task = next++) body(task, worker);
    } catch (...) {
      next = tasks;
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

void Workers::poll() const {
  if (!check_interrupt || Clock::now() < next_check) return;
  check_interrupt();
  next_check = Clock::now() + kInterruptPeriod;
}

void parallel_for(std::int64_t tasks, int threads, TaskBody body) {
  if (tasks > 1 && threads > 1 && !fork_watch.forked()) {
    run_on_team(tasks, threads, body);
  } else {
    for (std::int64_t task = 0; task < tasks; ++task) body(task, 0);
  }
}

void parallel_for(std::int64_t tasks, const Workers& workers, TaskBody body) {
  parallel_for(tasks, workers.threads, [&](std::int64_t task, int worker) {
    if (worker == 0) workers.poll();
    body(task, worker);
  });
}

void parallel_ranges(std::int64_t count, std::int64_t grain, const Workers& workers,
                     FunctionRef<void(std::int64_t, std::int64_t)> body) {
  parallel_for(ceil_div(count, grain), workers, [&](std::int64_t task, int /*worker*/) {
    body(task * grain, std::min(count, (task + 1) * grain));
  });
}

}  // namespace tiga
