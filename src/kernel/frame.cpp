#include "kernel/frame.h"

#include "support/arithmetic.h"

namespace tiga::kernel {

Val Arena::take(std::int64_t bytes) {
  const Val address = base_.builder().offset(base_, scale_ * used_, 1);
  used_ += round_up(bytes, alignment_);
  return address;
}

const Place* Frame::find(ir::Value value) const {
  for (const auto* places : {&stored, &given}) {
    if (const auto found = places->find(value); found != places->end()) return &found->second;
  }
  return nullptr;
}

const Place& Frame::place_of(ir::Value value) const {
  while (find(value) == nullptr) value = program[value].operands.at(0);
  return *find(value);
}

Place Frame::table_row(const Place& table, std::int64_t row_size, ir::Value index, Val slot) const {
  Builder& b = builder();
  const Val picked =
      b.cast(block.item_of(place_of(index), slot).load({b.index(0)}, 0, 1), DType::I64);
  Place row = table.item(b.index(0));
  row.base = row.address({b.to_index(min(max(picked, 0), (table.size / row_size) - 1)) * row_size});
  row.size = row_size;
  return row;
}

}  // namespace tiga::kernel
