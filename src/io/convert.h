// Building a stored graph from more edges than memory holds, by an external merge sort.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "io/writer.h"

namespace tiga::io {

/// Told how many edges have just passed a step. Every edge passes kConvertSteps of them.
using Progress = std::function<void(std::int64_t edges)>;
inline constexpr std::int64_t kConvertSteps = 4;

/// The least memory that a Converter works in.
inline constexpr std::int64_t kMinConvertBytes = std::int64_t{64} << 10;

/// The file is the one that `save` writes for `Graph::from_coo` of the same edges. Scratch files
/// lie beside it and have no names. Memory does not grow with the edges, the nodes or a row's
/// length.
class Converter {
 public:
  /// `memory` bounds the buffers of the sort, in bytes.
  Converter(const Path& path, bool overwrite, std::int64_t memory);

  /// Appends edges, and their rows of the one edge field that may come with them.
  void add(std::span<const std::int64_t> src, std::span<const std::int64_t> dst, Bytes values);

  /// Sorts the edges, and commits the file. `values` describes all the rows given to `add`.
  void finish(std::int64_t num_src, std::int64_t num_dst, const std::optional<Section>& values,
              std::span<const Array> arrays, const Workers& workers = {},
              const Progress& progress = {});

 private:
  /// One end of every edge, in edge order.
  struct Ends {
    File ids;
    std::int64_t largest = -1;
    bool is_sorted = true;

    void append(std::span<const std::int64_t> more, std::int64_t count_before);
  };

  Path path_;
  std::int64_t memory_;
  Writer writer_;
  Ends src_;
  Ends dst_;
  File values_;
  std::int64_t edges_ = 0;
};

}  // namespace tiga::io
