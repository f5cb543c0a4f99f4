// What a public graph is made of.
#pragma once

#include "io/mapped_file.h"
#include "ir/type.h"
#include "tiga/graph.h"

namespace tiga::api {

/// All that a program knows of its graph.
struct GraphKind {
  ir::Form form = ir::Form::Stored;
  /// Of a stencil's grid.
  std::int64_t axes = 0;
  DType index_type = DType::I32;

  bool operator==(const GraphKind&) const = default;
  [[nodiscard]] std::string describe() const;
};

struct Topology {
  std::unique_ptr<const AnyGraph> graph;
  GraphKind kind;
  /// Null unless the graph was loaded.
  std::shared_ptr<const io::MappedFile> file;
};

}  // namespace tiga::api
