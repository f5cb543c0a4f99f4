// A value that is computed on first need and kept, without a lock.
#pragma once

#include <atomic>
#include <memory>

namespace tiga {

/// Threads that race each compute the value, and all get the first one to be finished. Waiting
/// instead could deadlock: on a thread that a fork left behind, or that needs the waiter's
/// interpreter lock. A computation that throws leaves the value unset.
template <typename T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy(Lazy&&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  Lazy& operator=(Lazy&&) = delete;
  ~Lazy() { delete value_.load(); }

  /// The value, or null if there is none yet.
  [[nodiscard]] const T* peek() const { return value_.load(std::memory_order_acquire); }

  /// The value, from `compute()` if there is none yet. It lives as long as this object.
  template <typename Compute>
  const T& get(const Compute& compute) const {
    const T* kept = peek();
    if (kept != nullptr) return *kept;
    auto fresh = std::make_unique<const T>(compute());
    return value_.compare_exchange_strong(kept, fresh.get()) ? *fresh.release() : *kept;
  }

 private:
  mutable std::atomic<const T*> value_ = nullptr;
};

}  // namespace tiga
