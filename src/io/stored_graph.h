// Opening a stored graph.
#pragma once

#include <memory>

#include "io/mapped_file.h"

namespace tiga::io {

/// The graph keeps the file mapped. The caller finds the fields among the file's other sections,
/// and must refuse an essential one whose group it does not know.
struct StoredGraph {
  std::shared_ptr<const MappedFile> file;
  Graph graph;
};

/// Reads the header and the directory alone, so its time does not depend on the graph's size.
StoredGraph load(const Path& path);

/// Checks every checksum, all of the topology, and that its two groupings hold the same edges.
void verify(const StoredGraph& stored, const Workers& workers = {});

}  // namespace tiga::io
