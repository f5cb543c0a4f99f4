// Where a value lives and what it holds there.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "support/dtype.h"
#include "support/id.h"

namespace tiga::ir {

/// An index set, such as a graph's sources or its edges. Its size is known only at run time.
using Domain = Id<struct DomainTag>;
/// The set of one item, where weights and scalar parameters live.
inline constexpr Domain kUniform{0};

/// The static extents of one item's features, row-major.
using Shape = std::vector<std::int64_t>;

std::int64_t size_of(std::span<const std::int64_t> shape);
/// Row-major strides, in elements.
Shape strides_of(const Shape& shape);
std::string to_string(const Shape& shape);

struct Type {
  Domain domain = kUniform;
  DType dtype = DType::F32;
  Shape shape;

  /// Elements an item.
  [[nodiscard]] std::int64_t size() const { return size_of(shape); }
  /// Bytes an item.
  [[nodiscard]] std::int64_t bytes() const { return size() * tiga::size_of(dtype); }
  bool operator==(const Type&) const = default;
};

using RelationId = Id<struct RelationTag>;

/// Whether a graph's edges are stored or follow from a rule: a stencil, or a range of neighbours
/// for each row. Then there may be far too many to keep a value for each.
enum class Form : std::uint8_t { Stored, Stencil, Ranges };

/// A graph, as a program sees it. `src` and `dst` may be the same domain.
struct Relation {
  Domain edges, src, dst;
  /// Holds any node id, edge id or degree of the graph.
  DType index_type = DType::I32;
  /// Set where the graph is one rank's part. Values then live on the `owned` sources, other ranks
  /// send those of the `halo`, and `src` has a copy of either for the edges to read.
  Domain owned, halo;
  Form form = Form::Stored;

  [[nodiscard]] bool is_implicit() const { return form != Form::Stored; }
  bool operator==(const Relation&) const = default;
};

enum class End : std::uint8_t { Src, Dst };

/// The function from a relation's edges to one of their ends. The edges that it sends to one node
/// are that node's *row*, ordered by edge id.
struct Map {
  RelationId relation;
  End end = End::Dst;

  [[nodiscard]] Map opposite() const { return {relation, end == End::Src ? End::Dst : End::Src}; }
  auto operator<=>(const Map&) const = default;
};

/// The index sets of a program, and the graphs between them.
struct Sets {
  /// Names for listings, by domain.
  std::vector<std::string> domains{"uniform"};
  std::vector<Relation> relations;

  Domain add_domain(std::string name);
  RelationId add_relation(const Relation& relation);

  [[nodiscard]] const std::string& name(Domain domain) const { return domains.at(domain.index()); }
  [[nodiscard]] const Relation& relation(Map map) const {
    return relations.at(map.relation.index());
  }
  [[nodiscard]] Domain edges(Map map) const { return relation(map).edges; }
  [[nodiscard]] Domain nodes(Map map) const {
    return map.end == End::Src ? relation(map).src : relation(map).dst;
  }
  /// The relation whose edges `domain` is, or none.
  [[nodiscard]] RelationId relation_of(Domain domain) const;

  bool operator==(const Sets&) const = default;
};

}  // namespace tiga::ir
