// Moves a program onto other index sets, so that it can be spliced beside programs that were traced
// apart from it.
#pragma once

#include "ir/program.h"

namespace tiga::ir {

/// What each domain and relation of a program is, among `sets`. Several may become one.
struct Embedding {
  const Sets* sets = nullptr;
  std::vector<Domain> domains;
  std::vector<RelationId> relations;
};

Program embed(const Program& program, const Embedding& embedding);

}  // namespace tiga::ir
