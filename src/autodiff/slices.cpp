#include "autodiff/slices.h"

#include <algorithm>
#include <utility>

namespace tiga::autodiff {

using namespace ir;

std::vector<Value> join_slices(Builder& builder, std::vector<SliceCotangent> slices,
                               const Shape& whole) {
  std::ranges::stable_sort(slices, {}, &SliceCotangent::start);
  std::vector<Value> joined;
  while (!slices.empty()) {
    const std::size_t axis = slices[0].axis;
    Type gap = builder.type(slices[0].value);
    std::vector<Value> parts;
    std::int64_t end = 0;
    const auto pad_to = [&](std::int64_t position) {
      gap.shape[axis] = position - end;
      parts.push_back(builder.filled({}, gap));
    };
    for (const SliceCotangent& slice : std::exchange(slices, {})) {
      if (slice.axis != axis || slice.start < end) {
        slices.push_back(slice);
        continue;
      }
      pad_to(slice.start);
      parts.push_back(slice.value);
      end = slice.start + builder.type(slice.value).shape[axis];
    }
    pad_to(whole[axis]);
    joined.push_back(builder.concat(parts, axis));
  }
  return joined;
}

}  // namespace tiga::autodiff
