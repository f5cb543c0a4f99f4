#include "kernel/dead_code.h"

#include <span>
#include <unordered_map>

namespace tiga::kernel {
namespace {

/// The lists of a loop or branch that hold one register for each of its results.
std::vector<std::span<const Reg>> slot_lists(const Instruction& in) {
  const auto tail = [&](const std::vector<Reg>& list) {
    return std::span(list).last(in.results.size());
  };
  if (in.opcode == Opcode::If) return {in.results, in.blocks[0].yields, in.blocks[1].yields};
  return {in.results, tail(in.operands), tail(in.blocks.front().parameters),
          tail(in.blocks.back().parameters), in.blocks.back().yields};
}

/// The registers that decide whether, and how often, the blocks of a loop or branch run.
std::span<const Reg> controls(const Instruction& in) {
  if (in.opcode == Opcode::While) return in.blocks[0].yields;
  return std::span(in.operands).first(in.opcode == Opcode::For ? 3 : 1);
}

/// Reachability in a graph of needs. Its nodes are the registers, then the kernel's effect, then
/// one for each loop or branch.
class Liveness {
 public:
  explicit Liveness(const Kernel& kernel)
      : effect_(kernel.types.size()), needs_(kernel.types.size() + 1) {
    link(kernel.body, effect_);
    live_.resize(needs_.size());
    for (std::vector<std::size_t> pending{effect_}; !pending.empty();) {
      const std::size_t node = pending.back();
      pending.pop_back();
      if (live_[node]) continue;
      live_[node] = true;
      pending.insert(pending.end(), needs_[node].begin(), needs_[node].end());
    }
  }

  [[nodiscard]] bool live(Reg reg) const { return live_[reg.index()]; }
  [[nodiscard]] bool live(const Instruction& in) const {
    if (!in.blocks.empty()) return live_[nodes_.at(&in)];
    return in.results.empty() || live(in.results[0]);
  }

 private:
  void need(std::size_t node, std::span<const Reg> regs) {
    for (const Reg reg : regs) needs_[node].push_back(reg.index());
  }

  void link(const Block& block, std::size_t owner) {
    for (const Instruction& in : block.instructions) {
      if (!in.blocks.empty()) {
        link_structure(in, owner);
      } else if (!in.results.empty()) {
        need(in.results[0].index(), in.operands);
      } else if (in.opcode != Opcode::Note) {
        need(effect_, in.operands);
        needs_[effect_].push_back(owner);
      }
    }
  }

  void link_structure(const Instruction& in, std::size_t owner) {
    const std::size_t node = nodes_[&in] = needs_.size();
    needs_.push_back({owner});
    need(node, controls(in));
    const auto lists = slot_lists(in);
    for (std::size_t slot = 0; slot < in.results.size(); ++slot) {
      const std::size_t result = in.results[slot].index();
      needs_[result].push_back(node);
      for (const auto list : lists) needs_[result].push_back(list[slot].index());
      // A carried value that the loop itself needs stays, whether or not it is used afterwards.
      for (const Block& block : in.blocks) {
        if (block.parameters.empty()) continue;
        const Reg carried = std::span(block.parameters).last(in.results.size())[slot];
        needs_[carried.index()].push_back(result);
      }
    }
    for (const Block& block : in.blocks) link(block, node);
  }

  std::size_t effect_;
  std::vector<std::vector<std::size_t>> needs_;
  std::unordered_map<const Instruction*, std::size_t> nodes_;
  std::vector<bool> live_;
};

void drop_dead_slots(Instruction& in, const Liveness& liveness) {
  const std::vector<Reg> results = in.results;
  const auto filter = [&](std::vector<Reg>& list) {
    const std::size_t first = list.size() - results.size();
    std::size_t kept = first;
    for (std::size_t slot = 0; slot < results.size(); ++slot) {
      if (liveness.live(results[slot])) list[kept++] = list[first + slot];
    }
    list.resize(kept);
  };
  filter(in.results);
  filter(in.blocks.back().yields);
  if (in.opcode == Opcode::If) {
    filter(in.blocks.front().yields);
  } else {
    filter(in.operands);
    for (Block& block : in.blocks) filter(block.parameters);
  }
}

void sweep(Block& block, const Liveness& liveness) {
  std::vector<Instruction> kept;
  for (Instruction& in : block.instructions) {
    if (!liveness.live(in)) continue;
    if (!in.blocks.empty()) drop_dead_slots(in, liveness);
    for (Block& inner : in.blocks) sweep(inner, liveness);
    kept.push_back(std::move(in));
  }
  block.instructions = std::move(kept);
}

}  // namespace

void remove_dead_code(Kernel& kernel) { sweep(kernel.body, Liveness(kernel)); }

}  // namespace tiga::kernel
