#include "runtime/executable.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "graph/split_graph.h"
#include "support/error.h"

namespace tiga::runtime {

std::vector<std::int64_t> sizes_of(const ir::Sets& sets, Graphs graphs,
                                   std::vector<std::int64_t> sizes) {
  invariant(graphs.size() == sets.relations.size(), "one graph is needed for each relation");
  sizes.resize(sets.domains.size(), -1);
  sizes[ir::kUniform.index()] = 1;
  const auto bind = [&](ir::Domain domain, std::int64_t size) {
    const std::int64_t before = std::exchange(sizes[domain.index()], size);
    if (before >= 0 && before != size) {
      fail(ErrorKind::Value, "the set '", sets.name(domain), "' has ", before,
           " items in one place and ", size, " in another; pass graphs whose sizes fit together");
    }
  };
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    const ir::Relation& relation = sets.relations[i];
    invariant(graphs[i]->index_type() == relation.index_type, "a graph has another index type");
    bind(relation.edges, graphs[i]->num_edges());
    bind(relation.src, graphs[i]->num(Side::Src));
    bind(relation.dst, graphs[i]->num(Side::Dst));
    if (!relation.owned) continue;
    bind(relation.owned, graphs[i]->num(Side::Dst));
    bind(relation.halo, dynamic_cast<const SplitGraph&>(*graphs[i]).num_halo());
  }
  invariant(std::ranges::min(sizes) >= 0, "no graph gives a set its size");
  return sizes;
}

Executable::Executable(ir::Program program, const Settings& settings,
                       std::vector<std::string> remarks)
    : backend_(settings.backend),
      plan_(plan::make_plan(std::move(program), backend_->prices())),
      remarks_(std::move(remarks)),
      releases_(releases_of(plan_)) {
  if (settings.log != nullptr) {
    *settings.log << "== plan\n"
                  << to_string(plan_) << listing(Listing::Kernel) << listing(Listing::Source);
  }
  kernels_ = backend_->compile(plan_);
}

void Executable::run(const Call::Arguments& arguments, Host& host) const {
  invariant(arguments.inputs.size() == program().inputs().size(), "wrong number of inputs");
  Call call(plan_, releases_, arguments, host);
  kernels_->run(call);
}

}  // namespace tiga::runtime
