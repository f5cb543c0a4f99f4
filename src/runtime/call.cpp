#include "runtime/call.h"

#include <algorithm>
#include <utility>

namespace tiga::runtime {

using ir::Value;

Releases releases_of(const plan::Plan& plan) {
  Releases releases(plan.steps.size());
  ir::PerValue<bool> read_later(plan.program);
  for (std::size_t i = plan.steps.size(); i-- > 0;) {
    for (const Value value : plan.steps[i].reads) {
      if (!std::exchange(read_later[value], true) && !plan.output_of(value)) {
        releases[i].push_back(value);
      }
    }
  }
  return releases;
}

std::vector<kernel::Slot> Call::slots_for(const plan::Step& step,
                                          FunctionRef<const void*(ir::Map)> degrees) {
  std::vector<kernel::Slot> slots;
  slots.reserve(step.reads.size() + step.writes.size());
  for (const Value value : step.reads) {
    const ir::Node& node = plan_.program[value];
    if (const auto source = sources_.find(value); source != sources_.end()) {
      slots.push_back({source->second.first, node.type.bytes()});
    } else if (node.op == ir::Op::Input) {
      slots.push_back(input(node.attrs.index));
    } else {
      slots.push_back({node.op == ir::Op::Degree ? degrees(node.attrs.map) : data_of(value)});
    }
  }
  for (const Value value : step.writes) reuse_spare(value);
  spares_.clear();
  for (const Value value : step.writes) slots.push_back({allocate(value)});
  return slots;
}

std::shared_ptr<void> Call::share(Value value) {
  const ir::Node& node = plan_.program[value];
  const void* data = node.op == ir::Op::Input ? input(node.attrs.index).data : allocate(value);
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): no step writes an input
  return {arrays_[value].owner, const_cast<void*>(data)};
}

void Call::release_after(std::size_t step) {
  for (const Value value : releases_[step]) {
    Array array = std::exchange(arrays_[value], {});
    if (array.spare_bytes > 0 && array.owner.use_count() == 1) spares_.push_back(std::move(array));
  }
}

void Call::reuse_spare(Value value) {
  if (spares_.empty() || arrays_[value].exists || plan_.output_of(value)) return;
  const ir::Type& type = plan_.program.type(value);
  const auto found =
      std::ranges::find(spares_, items(type.domain) * type.bytes(), &Array::spare_bytes);
  if (found == spares_.end()) return;
  arrays_[value] = std::move(*found);
  spares_.erase(found);
}

void Call::copy_repeated_outputs(FunctionRef<void(void*, const void*, std::int64_t)> copy) {
  const std::vector<Value>& outputs = plan_.program.outputs();
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (plan_.output_of(outputs[i]) == i) continue;
    const ir::Type& type = plan_.program.type(outputs[i]);
    void* repeat = host_.output(i, type, items(type.domain));
    const std::int64_t bytes = items(type.domain) * type.bytes();
    if (bytes > 0) copy(repeat, data_of(outputs[i]), bytes);
  }
}

void* Call::allocate(Value value) {
  const ir::Type& type = plan_.program.type(value);
  Array& array = arrays_[value];
  if (std::exchange(array.exists, true)) return array.data;
  if (const std::optional<std::size_t> output = plan_.output_of(value)) {
    array.data = host_.output(*output, type, items(type.domain));
  } else {
    array.spare_bytes = items(type.domain) * type.bytes();
    array.owner = host_.temporary(array.spare_bytes);
    array.data = array.owner.get();
  }
  return array.data;
}

}  // namespace tiga::runtime
