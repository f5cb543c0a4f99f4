#include "support/parallel.h"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

namespace tiga {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Pair;
using testing::StrEq;
using testing::ThrowsMessage;

TEST(ParallelFor, RunsEachTaskOnceOnAWorkerInRange) {
  for (const int threads : {1, 2, 5}) {
    for (const int tasks : {0, 1, 2, 1000}) {
      std::vector<int> runs(tasks);
      parallel_for(tasks, threads, [&](std::int64_t task, int worker) {
        EXPECT_TRUE(worker >= 0 && worker < threads);
        ++runs[task];
      });
      EXPECT_THAT(runs, Each(1));
    }
  }
}

TEST(ParallelFor, WorkersRunTogetherAndTheCallerIsWorkerZero) {
  std::latch all_started(3);
  std::vector<std::thread::id> threads(3);
  parallel_for(3, 3, [&](std::int64_t /*task*/, int worker) {
    threads[worker] = std::this_thread::get_id();
    all_started.arrive_and_wait();
  });
  EXPECT_EQ(threads[0], std::this_thread::get_id());
  EXPECT_NE(threads[1], threads[0]);
  EXPECT_NE(threads[2], threads[1]);
}

TEST(ParallelFor, AnExceptionStopsTheLoopAndReachesTheCaller) {
  for (const int threads : {1, 3}) {
    const auto endless_but_for_the_exception = [&] {
      parallel_for(std::int64_t{1} << 60, threads, [](std::int64_t task, int /*worker*/) {
        if (task == 100) throw std::runtime_error("task 100");
      });
    };
    EXPECT_THAT(endless_but_for_the_exception,
                ThrowsMessage<std::runtime_error>(StrEq("task 100")));
  }
}

TEST(ParallelFor, AnInterruptIsCheckedOnTheCallerAndEndsTheLoop) {
  const std::thread::id caller = std::this_thread::get_id();
  const Workers workers{.threads = 2, .check_interrupt = [&] {
                          EXPECT_EQ(std::this_thread::get_id(), caller);
                          throw std::runtime_error("interrupted");
                        }};
  const auto endless = [&] {
    parallel_for(std::int64_t{1} << 60, workers, [](std::int64_t /*task*/, int /*worker*/) {});
  };
  EXPECT_THAT(endless, ThrowsMessage<std::runtime_error>(StrEq("interrupted")));
}

TEST(Workers, PollChecksOnlyWhenDue) {
  int checks = 0;
  const Workers workers{.check_interrupt = [&] { ++checks; },
                        .next_check = Workers::Clock::time_point::max()};
  workers.poll();
  EXPECT_EQ(checks, 0);
  const auto due = workers.next_check = Workers::Clock::now();
  workers.poll();
  EXPECT_EQ(checks, 1);
  EXPECT_GE(workers.next_check, due + kInterruptPeriod);
}

TEST(ParallelFor, WorksInAForkedChild) {
  const auto total = [] {
    std::atomic<std::int64_t> sum = 0;
    parallel_for(100, 2, [&](std::int64_t task, int /*worker*/) { sum += task; });
    return sum.load();
  };
  ASSERT_EQ(total(), 4950);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // A hang fails the test.
    _exit(total() == 4950 ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(ParallelRanges, CoverTheCount) {
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges;
  const auto record = [&](std::int64_t first, std::int64_t end) {
    ranges.emplace_back(first, end);
  };
  parallel_ranges(0, 4, {}, record);
  parallel_ranges(10, 4, {}, record);
  EXPECT_THAT(ranges, ElementsAre(Pair(0, 4), Pair(4, 8), Pair(8, 10)));
}

}  // namespace
}  // namespace tiga
