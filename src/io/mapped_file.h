// A stored graph's bytes, mapped but not read, and its directory.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "io/format.h"

namespace tiga::io {

/// It holds no file descriptor. Renaming, removing or saving over the path leaves it valid.
class MappedFile {
 public:
  explicit MappedFile(Path path);

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] const Directory& directory() const { return directory_; }
  /// Null if there is no such section.
  [[nodiscard]] const Section* find(std::string_view group, std::string_view name) const;

  /// A section's data and padding as they are in the file, unchecked.
  [[nodiscard]] Bytes contents(const Section& section) const;
  /// Its data in a second mapping, whose writes reach neither the file nor `contents`.
  [[nodiscard]] std::shared_ptr<std::byte> writable(const Section& section) const;

  /// Fails unless one of the section's blocks matches its checksum.
  void check_block(const Section& section, std::int64_t block) const;
  /// The same for all of them, which it leaves out of resident memory.
  void check(const Section& section, const Workers& workers) const;
  /// Takes the bytes [first, end) of a section's `contents` out of resident memory.
  void release(const Section& section, std::int64_t first, std::int64_t end) const;

 private:
  Path path_;
  std::int64_t size_ = 0;
  std::shared_ptr<const std::byte> bytes_;
  std::shared_ptr<std::byte> copy_;
  Directory directory_;
};

}  // namespace tiga::io
