// Working memory for the length of one call.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "support/memory.h"

namespace tiga {

/// Uninitialised bytes that start on a cache line.
class Buffer {
 public:
  Buffer() = default;
  /// Fails with ErrorKind::Memory, naming `what`, if the machine could not hold the items.
  Buffer(std::int64_t count, std::int64_t item_bytes, std::string_view what) {
    if (count == 0 || item_bytes == 0) return;
    require_memory(count, item_bytes, what);
    bytes_.reset(static_cast<std::byte*>(::operator new(count * item_bytes, kCacheLine)));
  }

  [[nodiscard]] std::byte* data() const { return bytes_.get(); }

 private:
  static constexpr std::align_val_t kCacheLine{64};

  struct Release {
    void operator()(std::byte* bytes) const { ::operator delete(bytes, kCacheLine); }
  };

  std::unique_ptr<std::byte, Release> bytes_;
};

}  // namespace tiga
