#include "grid.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace emulator {
namespace {

constexpr unsigned kWarp = 32;
constexpr std::size_t kStackBytes = std::size_t{1} << 20;
constexpr std::size_t kGuardBytes = std::size_t{1} << 16;
constexpr std::size_t kSharedPages = 3 * kGuardBytes;

char* map_between_guards(std::size_t bytes) {
  void* all = mmap(nullptr, bytes + (2 * kGuardBytes), PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  char* usable = static_cast<char*>(all) + kGuardBytes;
  mprotect(usable, bytes, PROT_READ | PROT_WRITE);
  return usable;
}

/// Where a fiber goes on. Unlike `swapcontext`, a jump makes no system call.
using Resumption = std::array<void*, 5>;

[[gnu::noinline]] void jump(Resumption& to) { __builtin_longjmp(to.data(), 1); }
[[gnu::noinline]] void switch_to(Resumption& to, Resumption& from) {
  if (__builtin_setjmp(from.data()) == 0) jump(to);
}

enum class State : std::uint8_t { Ready, Waiting, Done };

struct Thread {
  char* stack = nullptr;
  bool has_fiber = false;
  Resumption resumption{};
  State state = State::Done;
  Wait kind = Wait::Block;
  unsigned mask = 0;
  Parcel sent{};
  std::array<Parcel, kWarp> received{};
};

class Machine {
 public:
  static Machine& instance() {
    static Machine machine;
    return machine;
  }

  std::string run(const Launch& launch) {
    launch_ = launch;

    fault_.clear();
    services_ = {.threads = {launch.threads},
                 .blocks = {launch.blocks},
                 .shared = shared_end_ - launch.shared_bytes,
                 .shared_bytes = launch.shared_bytes,
                 .wait = wait,
                 .fail = fail};
    for (unsigned i = 0; i < launch.blocks && fault_.empty(); ++i) run_block(nth(i, launch.blocks));
    for (Thread& thread : threads_) thread.has_fiber &= fault_.empty();
    return fault_;
  }

 private:
  [[nodiscard]] unsigned nth(unsigned turn, unsigned count) const {
    return launch_.backwards ? count - 1 - turn : turn;
  }

  void run_block(unsigned block) {
    services_.block = {block};
    std::memset(services_.shared, 0xff, launch_.shared_bytes);
    const auto begin = threads_.begin();
    const auto end = begin + launch_.threads;
    const unsigned warps = launch_.threads / kWarp;
    while (fault_.empty()) {
      for (auto thread = begin; thread != end; ++thread) thread->state = State::Ready;
      for (unsigned i = 0; i < warps; ++i) run_warp(nth(i, warps) * kWarp);
      if (!fault_.empty() ||
          std::all_of(begin, end, [](const Thread& t) { return t.state == State::Done; }))
        return;
      if (!std::all_of(begin, end, [](const Thread& t) {
            return t.state == State::Waiting && t.kind == Wait::Block;
          })) {
        fault_ = "threads wait at a barrier or a shuffle for others that never come";
      }
    }
  }

  void run_warp(unsigned first) {
    waiting_ = 0;
    for (bool moved = true; moved;) {
      moved = false;
      for (unsigned i = 0; i < kWarp && fault_.empty(); ++i) {
        const unsigned number = first + nth(i, kWarp);
        if (threads_[number].state != State::Ready) continue;
        services_.thread = {number};
        resume(threads_[number]);
        moved = true;
      }
    }
  }

  void resume(Thread& thread) {
    if (thread.has_fiber) return switch_to(thread.resumption, scheduler_);
    if (thread.stack == nullptr) thread.stack = map_between_guards(kStackBytes);
    thread.has_fiber = true;
    getcontext(&start_);
    start_.uc_stack = {.ss_sp = thread.stack, .ss_size = kStackBytes};
    makecontext(&start_, fiber, 0);
    start();
  }

  [[gnu::noinline]] void start() {
    if (__builtin_setjmp(scheduler_.data()) == 0) setcontext(&start_);
  }

  Thread& current() { return threads_[services_.thread.x]; }

  void pause(State state) {
    current().state = state;
    switch_to(scheduler_, current().resumption);
  }

  /// A fiber serves the thread of its number in every block.
  static void fiber() {
    for (Machine& machine = instance();;) {
      machine.launch_.kernel(machine.launch_.arguments, &machine.services_);
      machine.pause(State::Done);
    }
  }

  static void fail(const char* reason) {
    instance().fault_ = reason;
    instance().pause(State::Done);
  }

  static const Parcel* wait(Wait kind, unsigned mask, const Parcel& parcel) {
    Machine& machine = instance();
    Thread& thread = machine.current();
    thread.kind = kind;
    thread.mask = mask;
    thread.sent = parcel;
    machine.pause(kind != Wait::Block && machine.arrive(thread) ? State::Ready : State::Waiting);
    return thread.received.data();
  }

  /// If the thread is the last of its mask to come, releases them all.
  bool arrive(const Thread& last) {
    const unsigned lane = services_.thread.x % kWarp;
    if ((last.mask >> lane & 1U) == 0) fail("a lane is not in its own mask");
    waiting_ |= 1U << lane;
    if ((waiting_ & last.mask) != last.mask) return false;
    waiting_ &= ~last.mask;
    Thread* warp = &current() - lane;
    std::array<Parcel, kWarp> parcels{};
    for (unsigned i = 0; i < kWarp; ++i) parcels.at(i) = warp[i].sent;
    for (unsigned i = 0; i < kWarp; ++i) {
      if ((last.mask >> i & 1U) == 0) continue;
      if (warp[i].mask != last.mask || warp[i].kind != last.kind)
        fail("lanes meet with different masks or instructions");
      if (last.kind != Wait::Warp) warp[i].received = parcels;
      warp[i].state = State::Ready;
    }
    return true;
  }

  std::vector<Thread> threads_{kMostThreads};
  char* shared_end_ = map_between_guards(kSharedPages) + kSharedPages;
  Launch launch_{};
  Services services_{};
  Resumption scheduler_{};
  ucontext_t start_{};
  /// The lanes of the running warp that wait for each other.
  unsigned waiting_ = 0;

  std::string fault_;
};

}  // namespace

std::string run(const Launch& launch) { return Machine::instance().run(launch); }

}  // namespace emulator
