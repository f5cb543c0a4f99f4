#include "graph/neighbourhood.h"

#include <algorithm>
#include <cstdlib>

#include "graph/implicit.h"
#include "support/error.h"

namespace tiga {
namespace {

struct OffsetLister {
  /// Adds every offset that begins as `offset` does before `axis`.
  void extend(std::size_t axis, std::int64_t reach) {
    if (axis == offset.size()) return add();
    for (std::int64_t step = -reach; step <= reach; ++step) {
      offset[axis] = step;
      extend(axis + 1, around.is_moore ? reach : reach - std::abs(step));
    }
  }

  void add() {
    if (!around.include_center && std::ranges::count(offset, 0) == std::ssize(offset)) return;
    if (std::ssize(found) == kMaxTaps) {
      fail(ErrorKind::Value, "radius is ", around.radius, ", which gives more than the limit of ",
           kMaxTaps, " offsets on ", offset.size(), " axes; use Graph.dense for all pairs");
    }
    found.push_back(offset);
  }

  Neighbourhood around;
  std::vector<std::int64_t> offset;
  std::vector<std::vector<std::int64_t>> found;
};

}  // namespace

std::vector<std::vector<std::int64_t>> offsets_of(const Neighbourhood& around, std::int64_t axes) {
  if (axes < 1 || axes > kMaxGridAxes)
    fail(ErrorKind::Value, "the grid has ", axes, " axes; pass from 1 to ", kMaxGridAxes);
  if (around.radius < 0) fail(ErrorKind::Value, "radius is ", around.radius, "; pass 0 or more");
  OffsetLister lister{around, std::vector<std::int64_t>(axes)};
  lister.extend(0, around.radius);
  return std::move(lister.found);
}

}  // namespace tiga
