// Sanitizers do not see into compiled kernels, so their arrays border on pages that fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace tiga::testing {

/// Zeroed memory. Touching the byte just beyond its guarded side kills the process.
class GuardedBuffer {
 public:
  enum class Side : std::uint8_t { End, Start };

  explicit GuardedBuffer(std::size_t bytes, Side guarded = Side::End);

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  template <typename T>
  [[nodiscard]] std::span<T> as() const {
    return {reinterpret_cast<T*>(data()), size() / sizeof(T)};
  }

 private:
  struct Unmap {
    std::size_t length;
    void operator()(std::byte* mapping) const;
  };

  std::unique_ptr<std::byte, Unmap> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace tiga::testing
