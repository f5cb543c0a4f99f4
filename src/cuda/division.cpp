#include "cuda/division.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "cuda/strands.h"
#include "support/arithmetic.h"
#include "support/text.h"

namespace tiga::cuda {
namespace {

using ir::Op;
using ir::Value;

/// Registers for the values and the results of a thread's rows, and the most rows.
struct Budget {
  std::int64_t registers, rows;
};
/// Of a thread's 168. A second row halves the reads of shared memory, which can serve one in four
/// instructions; more would leave too few threads.
constexpr Budget kPairsBudget{80, 2};
/// A stencil is bound by memory: few elements a thread keep a warp's loads together, and several
/// rows keep more of them under way. The second is for what does not fit the first.
constexpr std::array kStencilBudgets{Budget{16, 4}, Budget{48, 1}};

/// Fields on edges lie row by row, so a warp reads them scattered.
constexpr std::int64_t kWidestOnEdges = 16;
/// Bound the code of one edge, and the time to find that it is too long.
constexpr std::size_t kMostAccesses = 1536;
constexpr std::int64_t kWidestShare = 256;
/// A tile has four neighbours at least, in the 48 KB that any card has.
constexpr std::int64_t kMostStagedBytes = std::int64_t{8} << 10;
/// The instructions that an H100 issues while its second-level cache delivers a byte.
constexpr double kStagedByteCost = 6;

/// Follows what one thread computes, as the evaluator will.
class Survey {
 public:
  Survey(const ir::Program& program, const plan::Step& step, Division& division)
      : program_(program), step_(step), division_(division), space_(division.space()) {}

  /// False if the division does not fit some index map, or the code is too long.
  bool add(const Goal& goal) {
    const ir::Type& type = program_.type(goal.source);
    const auto [views, lanes] = division_.share_of(type.size());
    if (goal.kind != GoalKind::Write)
      registers += std::ssize(views) * lanes * (words(type) + (goal.tracks_winner ? 2 : 0));
    for (const View& view : views) {
      for (int lane = 0; lane < lanes; ++lane) {
        if (!visit({goal.source, {view.base + lane, view.strides}}, {})) return false;
      }
    }
    return true;
  }

  /// For each row, and the elements read of each neighbour.
  std::int64_t registers = 0, loads = 0;

 private:
  static std::int64_t words(const ir::Type& type) { return ceil_div(size_of(type.dtype), 4); }
  [[nodiscard]] bool is_read(Value value) const {
    return std::ranges::binary_search(step_.reads, value);
  }

  void note_read(const Access& access, Value gather) {
    const ir::Type& type = program_.type(access.value);
    if (gather ? program_[gather].attrs.map == step_.map : type.domain == ir::kUniform) {
      division_.held.emplace_back(access, gather);
      registers += words(type);
      return;
    }
    ++loads;
    if (!gather) return;
    const auto& [base, strides] = access.view;
    const bool is_sliced = strides[0] * division_.heads == type.size() &&
                           base + (strides[1] * (division_.parts - 1)) < strides[0];
    std::int64_t& staged = division_.staged[access.value];
    staged = std::max(staged, is_sliced ? strides[0] : type.size());
  }

  bool visit(const Access& access, Value gather) {
    if (!seen_.emplace(access, gather).second) return true;
    if (seen_.size() > kMostAccesses) return false;
    const ir::Node& node = program_[access.value];
    if (is_read(access.value)) note_read(access, gather);
    if (is_read(access.value) || node.operands.empty()) return true;
    if (node.op == Op::Product) return false;
    if (node.op == Op::Lookup) {
      Value table = node.operands[0];
      while (!is_read(table) && program_[table].op == Op::Reshape)
        table = program_[table].operands[0];
      return is_read(table) && visit({node.operands[1], {0, {0, 0}}}, {});
    }
    auto outcome = operands_at(program_, access, space_);
    auto* operands = std::get_if<std::vector<Access>>(&outcome);
    if (operands == nullptr) return false;
    if (node.op == Op::Math) division_.work += info(node.attrs.math).cost;
    if (node.op == Op::Fold) {
      if (std::vector<Access> own = division_.part_of(*operands); !own.empty()) {
        *operands = std::move(own);
        division_.work += std::int64_t{2} * std::countr_zero<unsigned>(division_.parts);
      }
    }
    return std::ranges::all_of(*operands, [&](const Access& operand) {
      return visit(operand, node.op == Op::Gather ? access.value : gather);
    });
  }

  const ir::Program& program_;
  const plan::Step& step_;
  Division& division_;
  Space space_;
  std::set<std::pair<Access, Value>> seen_;
};

class Divider {
 public:
  Divider(const ir::Program& program, const plan::Step& step)
      : program_(program), step_(step), edges_(program.sets().edges(step.map)) {
    for (const Value value : step.computes) {
      const ir::Type& type = program.type(value);
      if (type.domain != edges_) continue;
      widest_ = std::max(widest_, type.size());
      for (std::size_t axes = 1; axes < type.shape.size(); ++axes)
        head_counts_.insert(ir::size_of(std::span(type.shape).first(axes)));
    }
  }

  /// Whether every result can be had edge by edge, in one thread's registers.
  [[nodiscard]] bool suits() const {
    const auto suits_memory = [&](Value value) {
      const ir::Type& type = program_.type(value);
      return type.size() > 0 && (type.domain != edges_ || type.size() <= kWidestOnEdges);
    };
    const auto suits_work = [&](Value value) {
      const ir::Node& node = program_[value];
      if (node.type.size() == 0 || node.op == Op::Scan || step_.scatters(node)) return false;
      return (node.op != Op::Gram && node.op != Op::TableSum) ||
             program_.type(node.operands[0]).domain != edges_;
    };
    return std::ranges::all_of(step_.reads, suits_memory) &&
           std::ranges::all_of(step_.writes, suits_memory) &&
           std::ranges::all_of(step_.computes, suits_work);
  }

  [[nodiscard]] std::optional<Division> cheapest(Budget budget, bool shares_neighbours) const {
    const std::vector<Goal> goals = find_goals(program_, step_, {kNarrow}).edges.goals;
    std::optional<Division> best;
    double least = 0;
    for (const std::int64_t heads : head_counts_) {
      for (int parts = 1; parts <= kWarp && heads * parts <= widest_; parts *= 2) {
        if (widest_ > kWidestShare * heads * parts) continue;
        Division division{.heads = heads, .parts = parts, .work = 1};
        Survey survey(program_, step_, division);
        if (!std::ranges::all_of(goals, [&](const Goal& goal) { return survey.add(goal); }))
          continue;
        const std::int64_t fitting = budget.registers / std::max<std::int64_t>(survey.registers, 1);
        const std::int64_t bytes = shares_neighbours ? division.staged_bytes(program_) : 0;
        if (fitting == 0 || bytes > kMostStagedBytes) continue;
        division.rows =
            static_cast<int>(std::bit_floor<std::uint64_t>(std::min(fitting, budget.rows)));
        const double reads = static_cast<double>(survey.loads) +
                             (kStagedByteCost * static_cast<double>(bytes) / kBandThreads);
        const double cost = static_cast<double>(heads * parts) *
                            (static_cast<double>(division.work) +
                             (reads / (shares_neighbours ? division.rows : 1)));
        if (best && cost >= least) continue;
        least = cost;
        best = std::move(division);
      }
    }
    return best;
  }

 private:
  const ir::Program& program_;
  const plan::Step& step_;
  ir::Domain edges_;
  std::int64_t widest_ = 1;
  std::set<std::int64_t> head_counts_{1};
};

}  // namespace

Division::Share Division::share_of(std::int64_t size) const {
  const bool by_head = heads > 1 && size % heads == 0;
  const std::int64_t slice = by_head ? size / heads : size;
  const std::int64_t ways = slice % parts == 0 ? parts : 1;
  const std::int64_t lanes = std::gcd(slice / ways, kNarrow);
  Share share{.lanes = static_cast<int>(lanes)};
  for (std::int64_t first = 0; first < slice; first += ways * lanes)
    share.views.push_back({first, {by_head ? slice : 0, ways > 1 ? lanes : 0}});
  return share;
}

std::vector<Access> Division::part_of(const std::vector<Access>& terms) const {
  const std::int64_t count = std::ssize(terms);
  const Strands strands(count);
  if (parts == 1 || parts > strands.count || terms[0].view.strides[1] != 0) return {};
  const std::int64_t lanes = strands.run(parts);
  std::vector<Access> own;
  for (std::int64_t i = 0; i < count; ++i) {
    if (i / lanes % parts != 0) continue;
    own.push_back(terms[i]);
    own.back().view.strides[1] = terms[lanes].view.base - terms[0].view.base;
  }
  return own;
}

std::int64_t Division::staged_bytes(const ir::Program& program) const {
  std::int64_t bytes = 0;
  for (const auto& [value, size] : staged) bytes += size * size_of(program.type(value).dtype);
  return bytes;
}

std::string to_string(const Division& division) {
  return cat("heads ", division.heads, ", parts ", division.parts, ", rows a thread ",
             division.rows);
}

std::optional<Division> divide_features(const ir::Program& program, const plan::Step& step) {
  if (step.kind != plan::StepKind::Traversal) return {};
  const ir::Form form = program.sets().relation(step.map).form;
  if (form == ir::Form::Stored) return {};
  const Divider divider(program, step);
  if (!divider.suits()) return {};
  if (form == ir::Form::Ranges) return divider.cheapest(kPairsBudget, true);
  for (const Budget budget : kStencilBudgets) {
    if (auto division = divider.cheapest(budget, false)) return division;
  }
  return {};
}

}  // namespace tiga::cuda
