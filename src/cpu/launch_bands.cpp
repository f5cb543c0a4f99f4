#include "cpu/launch_bands.h"

#include <algorithm>
#include <limits>

#include "cpu/bands.h"
#include "graph/runs.h"

namespace tiga::cpu {
namespace {

/// Edges and rows in a chunk, where a band has fewer: some microseconds at the narrowest.
constexpr std::int64_t kBandWork = 32768;
/// A pair in a band costs about this many times less than a listed edge.
constexpr std::int64_t kMostPairsAnEdge = 8;
/// Beyond this cost a listed edge fills its vectors too, and a band's rows take long to transpose.
constexpr ir::Cost kWideCost = 512;

}  // namespace

Bands::Bands(const ImplicitGraph& graph, Side rows, const Extras& extras)
    : rule_(graph.rule(rows, extras.ids)), extras_(extras) {
  const std::int64_t count = graph.num(rows);
  if (rule_.axes == 0) {
    cut_ranges(count);
    // A band compares its neighbours' ids in 32 bits.
    fill_lanes_ &= graph.num(opposite(rows)) <= std::numeric_limits<std::int32_t>::max();
    return;
  }
  chunks_ =
      even_chunks(count, rule_.taps, round_up(kBandWork / (rule_.taps + 1) + 1, kTallestBand));
}

bool Bands::pay(ir::Cost cost) const {
  if (rule_.axes > 0 || cost <= kWideCost || chunks_.empty()) return fill_lanes_;
  return fill_lanes_ && chunks_.back().end_edge / kLeastWideDegree >= chunks_.back().end_row;
}

void Bands::cut_ranges(std::int64_t rows) {
  const std::int64_t* starts = rule_.starts;
  std::int64_t spanned = 0;
  for (std::int64_t first = 0; first < rows; first += kTallestBand) {
    const std::int64_t end = std::min(first + kTallestBand, rows);
    spanned += rule_.firsts[end - 1] + (starts[end] - starts[end - 1]) - rule_.firsts[first];
    if (chunks_.empty() ||
        starts[first] - chunks_.back().first_edge + first - chunks_.back().first_row >= kBandWork) {
      chunks_.push_back({.first_row = first, .first_edge = starts[first]});
    }
    chunks_.back().end_row = end;
    chunks_.back().end_edge = starts[end];
  }
  fill_lanes_ = spanned <= starts[rows] / (kTallestBand / kMostPairsAnEdge);
}

void Bands::call_runs(const Chunk& chunk, FunctionRef<void(const Work&)> call) const {
  std::vector<std::int64_t> offsets(extras_.offsets ? rule_.taps * rule_.axes : 0);
  for_each_run(rule_, chunk.first_row, chunk.end_row, extras_.ids, [&](const Run& run) {
    for (std::int64_t i = 0; extras_.offsets && i < run.length; ++i)
      std::copy_n(rule_.offsets + (run.taps[i] * rule_.axes), rule_.axes, &offsets[i * rule_.axes]);
    Band band{run.first_row,  run.length,          run.neighbours.data(),
              run.ids.data(), run.id_steps.data(), offsets.data()};
    for (const std::int64_t neighbour : std::span(run.neighbours).first(run.length))
      band.reach = std::max(band.reach, neighbour - run.first_row);
    // A long run's first rows go by themselves, so that few of its vectors straddle cache lines.
    const bool is_long = run.end_row - run.first_row > 2 * kTallestBand;
    const std::int64_t first = is_long ? round_up(run.first_row, kCapacityUnit) : run.first_row;
    if (first > run.first_row) call({.first_row = run.first_row, .end_row = first, .band = &band});
    call({.first_row = first, .end_row = run.end_row, .band = &band});
  });
}

void Bands::launch(Launch launch, const Workers& workers) const {
  const Band ranges{.starts = rule_.starts,
                    .given_starts = rule_.given_starts,
                    .firsts = rule_.firsts,
                    .given_firsts = rule_.given_firsts,
                    .is_given = rule_.is_given};
  launch.chunks = chunks_;
  launch.divide = [&](const Chunk& chunk, const Arguments& arguments, KernelCall call) {
    if (rule_.axes > 0) return call_runs(chunk, [&](const Work& work) { call(arguments, work); });
    call(arguments, {.first_row = chunk.first_row, .end_row = chunk.end_row, .band = &ranges});
  };
  cpu::launch({&launch, 1}, workers);
}

}  // namespace tiga::cpu
