// Compiling takes thousands of times longer than a small call, so each kernel is compiled once and
// then found by its source: in memory, or else on disk.
#pragma once

#include <array>
#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "cache/disk_cache.h"
#include "cache/toolchain.h"

namespace tiga::cache {

/// Thread-safe without a lock, so neither a fork nor the toolchain's own locks can make it hang.
/// Threads that miss at once each compile, and all get the first code to be finished. Loaded code
/// is kept for the cache's lifetime.
class KernelCache {
 public:
  /// How each successful `get` was served.
  struct Counters {
    std::int64_t memory_hits = 0;
    std::int64_t disk_hits = 0;
    std::int64_t compiles = 0;
    bool operator==(const Counters&) const = default;
  };

  /// Without a `directory`, nothing is kept on disk. It need not exist yet.
  KernelCache(std::shared_ptr<Toolchain> toolchain, std::optional<std::filesystem::path> directory);
  KernelCache(const KernelCache&) = delete;
  KernelCache& operator=(const KernelCache&) = delete;
  ~KernelCache();

  std::shared_ptr<const Code> get(const std::string& source);

  [[nodiscard]] Toolchain& toolchain() const { return *toolchain_; }
  [[nodiscard]] Counters counters() const { return {memory_hits_, disk_hits_, compiles_}; }

 private:
  struct Entry;

  /// Chains stay short for the few thousand kernels that a large process makes.
  static constexpr std::size_t kBuckets = 1024;

  std::shared_ptr<const Code> load(const std::string& source);

  std::shared_ptr<Toolchain> toolchain_;
  std::optional<DiskCache> disk_;
  /// Lists that only ever grow, at the front.
  std::array<std::atomic<const Entry*>, kBuckets> buckets_{};
  std::atomic<std::int64_t> memory_hits_ = 0;
  std::atomic<std::int64_t> disk_hits_ = 0;
  std::atomic<std::int64_t> compiles_ = 0;
};

}  // namespace tiga::cache
