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

Val Frame::picked(ir::Value index, std::int64_t rows, Val slot) const {
  Builder& b = builder();
  const Val number = block.item_of(place_of(index), slot).load({b.index(0)}, 0, 1);
  return b.to_index(min(max(b.cast(number, DType::I64), 0), rows - 1));
}

Place Frame::table_row(const Place& table, std::int64_t row_size, ir::Value index, Val slot) const {
  Place row = table.item(builder().index(0));
  row.base = row.address({picked(index, table.size / row_size, slot) * row_size});
  row.size = row_size;
  return row;
}

}  // namespace tiga::kernel
