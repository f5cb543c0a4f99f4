#include "support/lazy.h"

#include <gmock/gmock.h>

#include <latch>
#include <stdexcept>
#include <thread>

namespace tiga {
namespace {

TEST(Lazy, KeepsTheFirstValueThatIsFinished) {
  const Lazy<int> lazy;
  EXPECT_THROW(lazy.get([]() -> int { throw std::runtime_error("interrupted"); }),
               std::runtime_error);
  EXPECT_EQ(lazy.peek(), nullptr);
  EXPECT_EQ(lazy.get([] { return 1; }), 1);
  EXPECT_EQ(lazy.get([] { return 2; }), 1);
}

TEST(Lazy, RacingThreadsDoNotWaitAndAgree) {
  const Lazy<int> lazy;
  std::latch both_computing(2);
  const auto get = [&](int value) {
    return &lazy.get([&] {
      both_computing.arrive_and_wait();
      return value;
    });
  };
  const int* theirs = nullptr;
  std::thread other([&] { theirs = get(1); });
  const int* ours = get(2);
  other.join();
  EXPECT_EQ(ours, theirs);
}

}  // namespace
}  // namespace tiga
