#include "cuda/launch.h"

#include <algorithm>
#include <bit>

#include "cuda/abi.h"
#include "cuda/scratch.h"
#include "support/arithmetic.h"

namespace tiga::cuda {
namespace {

/// Works are made smaller until there is one for each team that can be resident, but no smaller
/// than this: every piece of a row takes a record.
constexpr std::int64_t kLeastSpan = 32;
/// For the scratch and the partial sums of all teams, and again for the scattered values. With less
/// than they would need, there are fewer teams or more passes.
constexpr std::int64_t kWorkspaceBytes = std::int64_t{256} << 20;
/// Scattered values are held for at most this share of the edges, unless they are few.
constexpr std::int64_t kLeastPasses = 8;
constexpr std::int64_t kFewSpillBytes = std::int64_t{1} << 16;
/// Neighbouring elements that one block of `add_partials` takes: a sector of memory.
constexpr std::int64_t kSectorLanes = 8;

class Launcher {
 public:
  Launcher(const Queue& queue, const Launch& launch)
      : queue_(queue),
        launch_(launch),
        needs_(launch.entry.needs),
        adjacency_(launch.adjacency),
        words_(static_cast<std::size_t>(Argument::Count)) {
    for (const kernel::Slot& slot : launch.slots) {
      words_.insert(words_.end(), {std::bit_cast<std::int64_t>(slot.data), slot.stride});
    }
    set(Argument::Status, launch.status);
    if (adjacency_ == nullptr) {
      span_ = span_for(launch.items, 1);
      works_.count = ceil_div(launch.items, span_);
      word(Argument::Items) = launch.items;
      word(Argument::Span) = span_;
      if (launch.rule) bind_bands(*launch.rule);
    } else {
      bind_rows();
    }
    make_teams();
  }

  void run() {
    if (launch_.scatters.empty()) {
      run_works(0, works_.count);
    } else {
      run_scattering();
    }
    run_works(works_.count, works_.count + works_.long_rows);
    for (const Sums& total : launch_.totals) {
      const auto lanes =
          std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(total.size), kSectorLanes);
      const Grid grid{.blocks = ceil_div(total.size, lanes),
                      .shared_bytes = Grid{}.threads * size_of(DType::F64)};
      queue_.launch(Utility::Sums, "add_partials", grid, std::bit_cast<void*>(slot_word(total)),
                    size_of(total.dtype), teams_ * total.copies, total.size, lanes,
                    launch_.adds_totals, launch_.slots[total.slot].data);
    }
  }

 private:
  std::int64_t& word(Argument which) { return words_[static_cast<std::size_t>(which)]; }
  std::int64_t& slot_word(const Sums& sums) {
    return words_[static_cast<std::size_t>(Argument::Count) + (2 * sums.slot)];
  }
  void set(Argument which, const void* address) {
    word(which) = std::bit_cast<std::int64_t>(address);
  }

  void* borrow(std::int64_t bytes) {
    return bytes == 0 ? nullptr : memory_.emplace_back(queue_.host().allocate(bytes)).get();
  }

  [[nodiscard]] std::int64_t span_for(std::int64_t places, std::int64_t least) const {
    const auto each = std::bit_ceil<std::uint64_t>(ceil_div(places, launch_.entry.resident_teams));
    return std::clamp<std::int64_t>(each, least, needs_.span);
  }

  void bind_rows() {
    span_ = span_for(adjacency_->rows() + adjacency_->edges(), kLeastSpan);
    works_ = adjacency_->works(queue_, span_, needs_.whole_rows);
    const bool has_ids = adjacency_->edge_ids.data != nullptr;
    set(Argument::Works, works_.records.data);
    word(Argument::FirstRow) = launch_.first_row;
    set(Argument::Offsets, adjacency_->offsets.data);
    word(Argument::Offsets) -= word(Argument::FirstRow) * size_of(adjacency_->offsets.dtype);
    set(Argument::Neighbours, adjacency_->neighbours.data);
    set(Argument::EdgeIds, (has_ids ? adjacency_->edge_ids : adjacency_->neighbours).data);
    word(Argument::IdUse) = static_cast<int>(kernel::use_of_ids(has_ids, launch_.is_page));
    set(Argument::Pieces, borrow(works_.pieces * needs_.piece_record));
  }

  void bind_bands(const Rule<std::int64_t>& rule) {
    if (needs_.band > 0)
      works_.count = ceil_div(launch_.items, needs_.band) * launch_.pieces * needs_.heads;
    word(Argument::FirstRow) = launch_.first_row;
    set(Argument::Starts, rule.starts);
    set(Argument::GivenStarts, rule.given_starts);
    set(Argument::Firsts, rule.firsts);
    set(Argument::GivenFirsts, rule.given_firsts);
    set(Argument::Grid, rule.grid);
    word(Argument::Axes) = rule.axes;
    word(Argument::Taps) = rule.taps;
    word(Argument::IsGiven) = rule.is_given;
    word(Argument::PieceCount) = launch_.pieces;
    set(Argument::Pieces, launch_.records);
  }

  /// Teams that own device memory stay, and take work after work. Others take one each.
  void make_teams() {
    const std::int64_t capacity = round_up(works_.widest, kRoomUnit);
    const std::int64_t scratch = needs_.in_shared ? 0 : needs_.scratch;
    std::int64_t owned = scratch + (capacity * needs_.edge_scratch);
    for (const Sums& total : launch_.totals) owned += total.copies * total.bytes();
    teams_ = works_.count;
    if (owned > 0)
      teams_ = std::min({teams_, launch_.entry.resident_teams,
                         std::max<std::int64_t>(kWorkspaceBytes / owned, 1)});
    teams_ = round_up(teams_, needs_.teams_per_block());

    word(Argument::Teams) = teams_;
    word(Argument::TeamBytes) = needs_.scratch;
    word(Argument::Capacity) = capacity;
    set(Argument::Scratch, borrow(teams_ * scratch));
    set(Argument::EdgeScratch, borrow(teams_ * capacity * needs_.edge_scratch));
    if (launch_.totals.empty()) return;

    const auto bytes_of = [&](const Sums& total) {
      return round_up(teams_ * total.copies * total.bytes(), kVectorBytes);
    };
    std::int64_t bytes = 0;
    for (const Sums& total : launch_.totals) bytes += bytes_of(total);
    void* partials = borrow(bytes);
    queue_.fill(partials, 0, bytes);
    auto next = std::bit_cast<std::int64_t>(partials);
    for (const Sums& total : launch_.totals)
      slot_word(total) = std::exchange(next, next + bytes_of(total));
  }

  void run_works(std::int64_t first, std::int64_t end) {
    word(Argument::FirstWork) = first;
    word(Argument::EndWork) = end;
    std::vector<void*> addresses(words_.size());
    std::ranges::transform(words_, addresses.begin(), [](std::int64_t& word) { return &word; });
    const std::int64_t blocks = ceil_div(std::min(teams_, end - first), needs_.teams_per_block());
    queue_.launch(launch_.entry.function, {blocks, needs_.threads, needs_.shared_bytes()},
                  addresses);
  }

  [[nodiscard]] std::int64_t works_in_a_pass() const {
    std::int64_t work_bytes = 1;
    for (const Sums& sums : launch_.scatters) work_bytes += span_ * sums.bytes();
    const std::int64_t share =
        std::max(ceil_div(works_.count, kLeastPasses), kFewSpillBytes / work_bytes);
    const std::int64_t works =
        std::max<std::int64_t>(std::min(share, kWorkspaceBytes / work_bytes), 1);
    const std::int64_t wave = launch_.entry.resident_teams;
    return works > wave ? works / wave * wave : works;
  }

  /// Each pass leaves some works' values in a buffer, from which their nodes then collect them.
  void run_scattering() {
    const Rows& positions = adjacency_->positions(queue_);
    const std::int64_t pass = works_in_a_pass();
    const std::int64_t capacity =
        std::min(adjacency_->edges(), ((pass + 2) * span_) + works_.widest);
    for (const Sums& sums : launch_.scatters) {
      slot_word(sums) = std::bit_cast<std::int64_t>(borrow(capacity * sums.bytes()));
      if (works_.count == 0 && !launch_.adds_scatters)
        queue_.fill(launch_.slots[sums.slot].data, 0, adjacency_->columns() * sums.bytes());
    }
    const auto field = [](std::int64_t work, WorkField which) {
      return (work * kWorkFields) + static_cast<int>(which);
    };
    for (std::int64_t first = 0; first < works_.count; first += pass) {
      const std::int64_t end = std::min(first + pass, works_.count);
      run_works(first, end);
      for (const Sums& sums : launch_.scatters) {
        queue_.launch(Utility::Sums, "add_spilled",
                      queue_.grid_for(adjacency_->columns() * sums.size), works_.records,
                      field(first, WorkField::FirstEdge), field(end - 1, WorkField::EndEdge),
                      first == 0 && !launch_.adds_scatters, positions.offsets, positions.neighbours,
                      adjacency_->columns(), sums.size, size_of(sums.dtype),
                      std::bit_cast<void*>(slot_word(sums)), launch_.slots[sums.slot].data);
      }
    }
  }

  const Queue& queue_;
  const Launch& launch_;
  const Needs& needs_;
  const Adjacency* adjacency_;
  std::vector<std::int64_t> words_;
  std::vector<Memory> memory_;
  Works works_;
  std::int64_t span_ = 0, teams_ = 0;
};

}  // namespace

Entry::Entry(const Device& device, Handle loaded, Needs its_needs)
    : function(loaded), needs(std::move(its_needs)) {
  const Driver& driver = device.context().driver();
  const Context::Scope scope(device.context());
  driver.check(driver.set_function_attribute(function, kMaxDynamicSharedBytes,
                                             static_cast<int>(needs.shared_bytes())),
               "to reserve shared memory");
  int blocks = 0;
  driver.check(driver.occupancy(&blocks, function, needs.threads, needs.shared_bytes()),
               "to size a launch");
  resident_teams = std::max(blocks, 1) * device.multiprocessors() * needs.teams_per_block();
}

void launch(const Queue& queue, const Launch& launch) { Launcher(queue, launch).run(); }

}  // namespace tiga::cuda
