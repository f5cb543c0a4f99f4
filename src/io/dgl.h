// The binary files of DGL's partitions: graph.dgl, node_feat.dgl and edge_feat.dgl. They have no
// checksums, so each size is checked against the file, and each id against the graph.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "io/file.h"

namespace tiga::io {

/// A named array, copied out of the file, where it lies unaligned.
struct DglArray {
  std::string name;   ///< As the file has it, UTF-8 or not.
  std::string dtype;  ///< As PyTorch spells it: "float32".
  std::vector<std::int64_t> shape;
  std::int64_t bytes = 0;
  std::shared_ptr<std::byte> data;
};

/// The number of rows of its arrays is for the caller to check.
struct DglGraph {
  Graph graph;
  std::vector<DglArray> ndata;
  std::vector<DglArray> edata;
};

/// A file of features.
std::vector<DglArray> read_dgl_arrays(const Path& path, const Workers& workers = {});

/// A file with one graph of one node type and one edge type, as COO, CSR or CSC.
DglGraph read_dgl_graph(const Path& path, const Workers& workers = {});

}  // namespace tiga::io
