// The layout of a stored graph: a header, sections and a directory. docs/format.md specifies it,
// and what is released there never changes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "io/file.h"
#include "support/error.h"

namespace tiga::io {

inline constexpr std::int64_t kFormatVersion = 1;
inline constexpr std::int64_t kHeaderBytes = 64;
inline constexpr std::int64_t kSectionAlignment = 64;
/// Zeros after a section's data, at the least.
inline constexpr std::int64_t kSectionPadding = 1024;
/// Bytes under one checksum.
inline constexpr std::int64_t kBlockBytes = std::int64_t{1} << 16;
inline constexpr std::int64_t kMaxRank = 64;
inline constexpr std::int64_t kMaxDirectoryBytes = std::int64_t{64} << 20;

static_assert(kSectionAlignment % kIndexAlignment == 0 && kSectionPadding >= 8 * kIndexPadding,
              "a section must serve as an IndexArray");

/// A dense row-major array in the file.
struct Section {
  std::string group;  ///< What it is a part of: "by_dst", "edata".
  std::string name;
  std::string dtype;  ///< As PyTorch spells it: "float32".
  std::int64_t item_bytes = 0;
  std::vector<std::int64_t> shape;
  /// Whether a reader that does not know the group must refuse the file, or may skip the section.
  bool essential = true;
  std::int64_t offset = 0;

  [[nodiscard]] std::int64_t bytes() const;
  /// With the zeros that follow the data. The checksums cover so much, and come next.
  [[nodiscard]] std::int64_t padded_bytes() const;
  [[nodiscard]] std::int64_t blocks() const;
  /// Where the next section may start.
  [[nodiscard]] std::int64_t end() const;
  /// For messages: `edata["weight"]`.
  [[nodiscard]] std::string title() const;
};

struct Directory {
  GraphSizes sizes;
  std::vector<Section> sections;  ///< In the order of their offsets.
};

/// The group that holds the edges by their end on one side.
constexpr std::string_view group_of(Side rows) { return rows == Side::Dst ? "by_dst" : "by_src"; }

/// One of that group's arrays: "offsets", "neighbours" or "edge_ids".
Section index_section(Side rows, std::string_view name, std::int64_t size, DType dtype);

/// Writes the directory after its last section, and the header.
void write_directory(const Directory& directory, const File& file);

/// The directory of the file whose contents are `file`. Every section of it lies inside the file.
Directory read_directory(Bytes file, const Path& path);

template <typename... Parts>
[[noreturn]] void fail_damaged(const Path& path, const Parts&... parts) {
  fail(ErrorKind::Value, path.string(), " is damaged: ", parts...,
       "; restore it from a copy, or save the graph again");
}

}  // namespace tiga::io
