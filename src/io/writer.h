// Writing a stored graph, atomically.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "io/format.h"

namespace tiga::io {

/// A section to be written, and its contents.
struct Array {
  Section section;
  Bytes data;
};

/// Takes one section's data in pieces of any size, and adds the padding and the checksums.
class SectionWriter {
 public:
  SectionWriter(const File& file, Section section);

  void append(Bytes bytes);
  /// Once all the data has been appended.
  void finish();

 private:
  void write_blocks(Bytes bytes);

  const File& file_;
  Section section_;
  std::int64_t written_ = 0;
  std::vector<std::byte> pending_;  // less than a block
  std::vector<std::uint64_t> checksums_;
};

/// The path changes only in `commit`. Several sections may be open at once.
class Writer {
 public:
  Writer(const Path& path, bool overwrite) : draft_(path, overwrite) {}

  /// Gives the section its place in the file.
  [[nodiscard]] SectionWriter begin(Section section);
  void add(const Array& array, const Workers& workers);
  void commit(const GraphSizes& sizes);

 private:
  Draft draft_;
  std::vector<Section> sections_;
};

/// Stores both groupings of the edges, and the arrays.
void save(const Graph& graph, std::span<const Array> arrays, const Path& path, bool overwrite,
          const Workers& workers = {});

}  // namespace tiga::io
