#include "ir/type.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace tiga::ir {

std::int64_t size_of(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1},
                      std::multiplies{});
  return strides;
}

std::string to_string(const Shape& shape) { return cat("[", join(shape), "]"); }

Domain Sets::add_domain(std::string name) {
  domains.push_back(std::move(name));
  return Domain(domains.size() - 1);
}

RelationId Sets::add_relation(const Relation& relation) {
  for (const Domain domain : {relation.edges, relation.src, relation.dst}) {
    invariant(domain != kUniform && domain.index() < domains.size(), "a relation's unknown domain");
  }
  invariant(!relation_of(relation.edges), "two relations share their edges");
  relations.push_back(relation);
  return RelationId(relations.size() - 1);
}

RelationId Sets::relation_of(Domain domain) const {
  const auto found = std::ranges::find(relations, domain, &Relation::edges);
  return found == relations.end() ? RelationId() : RelationId(found - relations.begin());
}

}  // namespace tiga::ir
