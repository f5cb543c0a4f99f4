// Files, as far as stored graphs need them. What the system refuses is a
// std::filesystem::filesystem_error with the path that the user gave.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "io/checksum.h"

namespace tiga::io {

using Path = std::filesystem::path;

class File {
 public:
  /// Opens a regular file to read it.
  static File open(const Path& path);
  /// A nameless file in the folder of `path`, which is gone however the process ends.
  static File scratch_beside(const Path& path);

  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] std::int64_t size() const;
  void read(std::int64_t offset, std::span<std::byte> bytes) const;
  void write(std::int64_t offset, Bytes bytes) const;
  /// Lets the disk begin on what has been written, without waiting for it. Only advice.
  void start_sync() const;

  /// All of the file, which must not be empty. The mapping outlives this object.
  [[nodiscard]] std::shared_ptr<const std::byte> map() const;
  /// The same, but writable: a page is copied when it is first written, and the file never changes.
  [[nodiscard]] std::shared_ptr<std::byte> map_copy() const;

 private:
  friend class Draft;

  File(int descriptor, Path path);
  [[nodiscard]] std::shared_ptr<std::byte> map_with(int protection, int flags) const;

  int descriptor_;
  Path path_;
};

/// Takes a part of `File::map`'s memory, and the rest of its pages, out of resident memory.
void release_pages(Bytes bytes);

/// A file that takes its name only once it is complete and on the disk. Until then, whatever
/// happens, the path holds what it held.
class Draft {
 public:
  Draft(const Path& path, bool overwrite);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  [[nodiscard]] const File& file() const { return file_; }
  void commit();

 private:
  bool overwrite_;
  Path target_;     // with links resolved, so that a link stays one
  Path temporary_;  // empty while the file has no name
  File file_;
};

}  // namespace tiga::io
