// Compiled objects that outlast the process. They are run as code, so an entry counts only if it is
// whole, holds the very key asked for, and could have been written by this user alone.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tiga::cache {

/// Room for thousands of kernels: an entry, which includes its source, is mostly under 100 KiB.
inline constexpr std::int64_t kDiskCacheBytes = std::int64_t{256} << 20;

/// Where compiled kernels are kept: TIGA_CACHE_DIR, or else in the user's cache folder. None for a
/// user who has no home folder.
std::optional<std::filesystem::path> default_directory();

/// Any number of threads and processes may share the directory. A cache only saves time, so no
/// fault of the file system is an error: the entry is missed, or not kept.
class DiskCache {
 public:
  /// Entries are dropped, the longest unused first, to keep their total within `capacity` bytes.
  /// Other files in the directory are left alone.
  explicit DiskCache(std::filesystem::path directory, std::int64_t capacity = kDiskCacheBytes)
      : directory_(std::move(directory)), capacity_(capacity) {}

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string_view key) const;
  void account_for(std::int64_t bytes) const;
  void trim_to(std::int64_t bytes) const;

  std::filesystem::path directory_;
  std::int64_t capacity_;
};

}  // namespace tiga::cache
