#include "cpu/fold_order.h"

#include <algorithm>

#include "cpu/bands.h"
#include "kernel/stages.h"

namespace tiga::cpu {
namespace {

/// Adding up to this many elements one by one costs about as much as the rest of a listed edge.
constexpr std::int64_t kNarrowFold = 32;

}  // namespace

OrderedFolds ordered_folds_of(const ImplicitGraph& graph) {
  if (graph.axes() > 0) return OrderedFolds::None;
  const std::int64_t rows = std::max(graph.num(Side::Src), graph.num(Side::Dst));
  return graph.num_edges() / kLeastWideDegree >= rows ? OrderedFolds::All : OrderedFolds::Narrow;
}

EdgeFolds::EdgeFolds(const ir::Program& program, const plan::Step& step) {
  for (const ir::Value value : values_for_bands(program, step)) {
    const ir::Node& node = program[value];
    if (node.op != ir::Op::Fold) continue;
    const ir::Type& terms = program.type(node.operands[0]);
    if (terms.shape[node.attrs.axis] > kernel::kShortFold)
      (terms.size() <= kNarrowFold ? narrow_ : wide_).insert(value);
  }
}

OrderedFolds EdgeFolds::least(OrderedFolds choice) const {
  if (choice == OrderedFolds::All && wide_.empty()) choice = OrderedFolds::Narrow;
  return choice == OrderedFolds::Narrow && narrow_.empty() ? OrderedFolds::None : choice;
}

std::set<ir::Value> EdgeFolds::ordered(OrderedFolds choice) const {
  std::set<ir::Value> folds;
  if (choice != OrderedFolds::None) folds = narrow_;
  if (choice == OrderedFolds::All) folds.insert(wide_.begin(), wide_.end());
  return folds;
}

bool EdgeFolds::all_ordered(OrderedFolds choice) const {
  return least(choice) == least(OrderedFolds::All);
}

}  // namespace tiga::cpu
