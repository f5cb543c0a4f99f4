#include "kernel/outlets.h"

#include "support/arithmetic.h"

namespace tiga::kernel {

std::vector<Outlet> row_outlets(const ir::Program& program, const Part& part,
                                const RowMemory& memory, std::map<ir::Value, Place>& known) {
  const auto place_for = [&](ir::Value value, const ir::Type& type) {
    const Val array = memory.array_of(value);
    const Val base = array.present() ? array.builder().offset(array, memory.first_row, type.bytes())
                                     : memory.scratch.take(memory.rows * type.bytes());
    const Place place = Place::rows(base, Indexing::Slot, type);
    if (value) known[value] = place;
    return place;
  };
  std::vector<Outlet> outlets(part.goals.size());
  for (std::size_t i = 0; i < outlets.size(); ++i) {
    const Goal& goal = part.goals[i];
    const Yield& yield = part.yields[i];
    if (goal.kind == GoalKind::Rows)
      outlets[i].value = place_for(yield.value, program.type(goal.source));
    if (goal.tracks_winner) outlets[i].winner = place_for(yield.winner, program.type(yield.winner));
    for (const auto& [k, value] : yield.states) {
      outlets[i].states[k] = place_for(value, program.type(value));
    }
  }
  return outlets;
}

PieceRecords::PieceRecords(Val base, std::span<const Goal> goals, std::vector<Outlet> outlets,
                           std::int64_t alignment)
    : base_(base), outlets_(std::move(outlets)) {
  const auto enter = [&](std::size_t goal, Place Outlet::* member) {
    const Place& place = outlets_[goal].*member;
    fields_.push_back({goal, member, bytes_});
    bytes_ += round_up(place.size * size_of(place.dtype), alignment);
  };
  for (std::size_t i = 0; i < goals.size(); ++i) {
    if (goals[i].kind == GoalKind::Rows) enter(i, &Outlet::value);
    if (goals[i].tracks_winner) enter(i, &Outlet::winner);
  }
}

std::vector<Outlet> PieceRecords::at(Val piece) const {
  Builder& b = base_.builder();
  std::vector<Outlet> outlets = outlets_;
  const Val record = b.offset(base_, piece, bytes_);
  for (const Field& field : fields_) {
    Val& address = (outlets[field.goal].*field.place).base;
    address = select(piece >= 0, b.offset(record, field.offset), address);
  }
  return outlets;
}

}  // namespace tiga::kernel
