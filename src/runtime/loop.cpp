#include "runtime/loop.h"

#include <algorithm>

namespace tiga::runtime {
namespace {

/// Asks another host for memory in the first two iterations only.
class Recycler final : public Host {
 public:
  Recycler(Host& host, std::size_t outputs) : host_(host), outputs_(2 * outputs) {}

  void* output(std::size_t index, const ir::Type& type, std::int64_t items) override {
    std::optional<void*>& data = outputs_[first_ + index];
    if (!data) data = host_.output(first_ + index, type, items);
    return *data;
  }

  std::shared_ptr<void> temporary(std::int64_t bytes) override {
    for (const auto& [size, memory] : temporaries_) {
      if (size == bytes && memory.use_count() == 1) return memory;
    }
    return temporaries_.emplace_back(bytes, host_.temporary(bytes)).second;
  }

  const Workers& workers() override { return host_.workers(); }
  cuda::Host& cuda() override { return host_.cuda(); }

  [[nodiscard]] const void* written(std::size_t index) const {
    return outputs_[first_ + index].value_or(nullptr);
  }
  void turn() { first_ = (outputs_.size() / 2) - first_; }

 private:
  Host& host_;
  std::vector<std::optional<void*>> outputs_;
  std::size_t first_ = 0;
  std::vector<std::pair<std::int64_t, std::shared_ptr<void>>> temporaries_;
};

}  // namespace

std::int64_t iterate(const Executable& executable, Call::Arguments arguments, const Loop& loop,
                     Host& host) {
  const ir::Program& program = executable.program();
  invariant(loop.carried.size() == arguments.inputs.size(), "wrong number of carried inputs");
  std::vector<kernel::Slot> slots(arguments.inputs.begin(), arguments.inputs.end());
  arguments.inputs = slots;
  Recycler recycler(host, program.outputs().size());
  for (std::int64_t done = 1;; ++done, recycler.turn()) {
    executable.run(arguments, recycler);
    if (done >= loop.iterations ||
        (loop.condition && !*static_cast<const bool*>(recycler.written(*loop.condition)))) {
      return done;
    }
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (const std::optional<std::size_t> output = loop.carried[i]) {
        slots[i] = {recycler.written(*output), program.inputs()[i].bytes()};
      }
    }
    host.workers().poll();
  }
}

}  // namespace tiga::runtime
