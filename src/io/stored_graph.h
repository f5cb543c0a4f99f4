// Opening a stored graph.
#pragma once

#include <memory>

#include "io/mapped_file.h"

namespace tiga::io {

/// The graph keeps the file mapped. The caller finds the fields among the file's other sections.
struct StoredGraph {
  std::shared_ptr<const MappedFile> file;
  Graph graph;
};

/// Reads the header and the directory alone, so its time does not depend on the graph's size.
StoredGraph load(const Path& path);

/// Refuses a file that would lose its meaning without groups that this release does not know.
void require_known_groups(const MappedFile& file);

/// Checks every checksum, all of the topology, and that its two groupings hold the same edges.
void verify(const StoredGraph& stored, const Workers& workers = {});

}  // namespace tiga::io
