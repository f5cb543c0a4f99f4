// Checksums find accidents. The checks of structure are what keeps a kernel inside its arrays when
// a file was written wrongly, with checksums to match.
#include "io/stored_graph.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <random>
#include <utility>
#include <vector>

#include "support/arithmetic.h"
#include "support/lazy.h"

namespace tiga::io {
namespace {

/// A task of a check: some tenths of a millisecond.
constexpr std::int64_t kTaskBlocks = 8;
constexpr std::int64_t kTaskChunks = 64;

/// Sums of hashes, which compare sets of any size in no memory.
struct Tally {
  std::uint64_t misplaced = 0;  ///< Zero if the edge ids are a permutation of the positions.
  std::uint64_t edges = 0;      ///< Equal for two groupings of the same edges.
};

/// The hashes' key. No file can be made to suit it.
std::uint64_t random_key() {
  std::random_device random;
  return (std::uint64_t{random()} << 32) | random();
}

class MappedRows final : public StoredRows {
 public:
  MappedRows(std::shared_ptr<const MappedFile> file, Side side, DType dtype)
      : file_(std::move(file)),
        side_(side),
        dtype_(dtype),
        offsets_(find("offsets", nodes(side) + 1)),
        neighbours_(find("neighbours", edges())),
        edge_ids_(file_->find(group_of(side), "edge_ids") != nullptr ? find("edge_ids", edges())
                                                                     : nullptr) {}

  const Adjacency& whole(const Workers& workers) const override {
    const Adjacency& adjacency = outline(workers);
    if (is_whole_) return adjacency;
    check({.end_edge = edges()}, workers);
    if (edge_ids_ != nullptr && tally<false>(random_key(), workers).misplaced != 0) {
      fail_damaged(file_->path(), edge_ids_->title(), " does not hold each edge once");
    }
    is_whole_ = true;
    return adjacency;
  }

  const Adjacency* whole_if_checked() const override {
    return is_whole_ ? &outline_.peek()->adjacency : nullptr;
  }

  const Adjacency& outline(const Workers& workers) const override {
    return outline_.get([&] { return make_outline(workers); }).adjacency;
  }

  void check(const Chunk& range, const Workers& workers) const override {
    const Outline& outline = outline_.get([&] { return make_outline(workers); });
    check_positions(range.first_edge, range.end_edge + kIndexPadding, outline.passed, workers);
  }

  void release(const Chunk& range) const override {
    const std::int64_t width = size_of(dtype_);
    file_->release(*offsets_, range.first_row * width, range.end_row * width);
    for (const Section* ids : {neighbours_, edge_ids_}) {
      if (ids != nullptr) file_->release(*ids, range.first_edge * width, range.end_edge * width);
    }
  }

  /// Checks every array, a part at a time, and returns the tally of the edges.
  std::uint64_t verify(std::uint64_t key, const Workers& workers) const {
    const Tally all = tally<true>(key, workers);
    if (all.misplaced != 0) {
      fail_damaged(file_->path(), edge_ids_->title(), " does not hold each edge once");
    }
    is_whole_ = true;
    return all.edges;
  }

 private:
  using Flags = std::vector<std::atomic<bool>>;

  struct Outline {
    Adjacency adjacency;
    mutable Flags passed;  // for each block of positions
  };

  std::int64_t nodes(Side side) const {
    const GraphSizes& sizes = file_->directory().sizes;
    return side == Side::Dst ? sizes.num_dst : sizes.num_src;
  }
  std::int64_t edges() const { return file_->directory().sizes.num_edges; }
  std::int64_t block_size() const { return kBlockBytes / size_of(dtype_); }

  const Section* find(std::string_view name, std::int64_t size) const {
    const Section wanted = index_section(side_, name, size, dtype_);
    const Section* found = file_->find(wanted.group, name);
    if (found == nullptr || found->dtype != wanted.dtype ||
        found->item_bytes != wanted.item_bytes || found->shape != wanted.shape) {
      fail_damaged(file_->path(), "its sizes call for ", size, " entries of ", wanted.dtype, " in ",
                   wanted.title(), ", which it does not have");
    }
    return found;
  }

  IndexArray array(const Section* section) const {
    if (section == nullptr) return {};
    return {{file_->contents(*section).data(), section->shape[0], dtype_}, file_};
  }

  Outline make_outline(const Workers& workers) const {
    file_->check(*offsets_, workers);
    const IndexArray offsets = array(offsets_);
    const bool rises = offsets.visit(
        [&](const auto* values) { return std::is_sorted(values, values + offsets.size()); });
    if (!rises || offsets[0] != 0 || offsets[nodes(side_)] != edges()) {
      fail_damaged(file_->path(), offsets_->title(), " does not rise from 0 to ", edges());
    }
    for (const Section* section : {offsets_, neighbours_, edge_ids_}) {
      if (section == nullptr) continue;
      const Bytes padding = file_->contents(*section).subspan(section->bytes());
      if (std::ranges::count(padding, std::byte{0}) != std::ssize(padding)) {
        fail_damaged(file_->path(), section->title(), " is not followed by zeros");
      }
    }
    Flags passed(neighbours_->blocks());
    // make_adjacency samples the neighbours around the middle.
    check_positions(edges() / 2 - block_size(), edges() / 2 + block_size(), passed, workers);
    Outline outline{make_adjacency(offsets, array(neighbours_), array(edge_ids_)),
                    std::move(passed)};
    release({.end_row = offsets.size()});
    return outline;
  }

  void check_positions(std::int64_t first, std::int64_t end, Flags& passed,
                       const Workers& workers) const {
    const std::int64_t start = std::max<std::int64_t>(first, 0) / block_size();
    const std::int64_t count = std::min(ceil_div(end, block_size()), std::ssize(passed)) - start;
    parallel_ranges(count, kTaskBlocks, workers, [&](std::int64_t from, std::int64_t to) {
      for (std::int64_t block = start + from; block < start + to; ++block) {
        if (passed[block]) continue;
        check_block(*neighbours_, block, nodes(opposite(side_)));
        if (edge_ids_ != nullptr) check_block(*edge_ids_, block, edges());
        passed[block] = true;
      }
    });
  }

  void check_block(const Section& section, std::int64_t block, std::int64_t bound) const {
    file_->check_block(section, block);
    const std::int64_t first = block * block_size();
    const std::int64_t end = std::min(first + block_size(), edges());
    if (first >= end) return;
    const std::uint64_t largest = array(&section).visit([&]<typename Index>(const Index* ids) {
      std::make_unsigned_t<Index> maximum = 0;  // so a negative id is the largest of all
      for (std::int64_t at = first; at < end; ++at) {
        maximum = std::max<decltype(maximum)>(maximum, ids[at]);
      }
      return std::uint64_t{maximum};
    });
    if (std::cmp_greater_equal(largest, bound)) {
      fail_damaged(file_->path(), section.title(), " holds ", largest, ", but its ids end at ",
                   bound - 1);
    }
  }

  /// With `kThorough` it checks the positions first, hashes whole edges, and releases what it read.
  template <bool kThorough>
  Tally tally(std::uint64_t key, const Workers& workers) const {
    const Adjacency& adjacency = outline(workers);
    const std::vector<Chunk>& chunks = adjacency.chunks;
    const std::int64_t grain = kThorough ? 32 * kTaskChunks : kTaskChunks;
    std::atomic<std::uint64_t> misplaced = 0;
    std::atomic<std::uint64_t> hashes = 0;
    parallel_ranges(std::ssize(chunks), grain, workers, [&](std::int64_t first, std::int64_t end) {
      const Chunk range{chunks[first].first_row, chunks[end - 1].end_row, chunks[first].first_edge,
                        chunks[end - 1].end_edge};
      if (kThorough) check(range, {});
      const Tally part = adjacency.offsets.visit([&](const auto* offsets) {
        return tally_range<kThorough>(adjacency, offsets, range, key);
      });
      misplaced += part.misplaced;
      hashes += part.edges;
      if (kThorough) release(range);
    });
    return {misplaced, hashes};
  }

  template <bool kThorough, typename Index>
  Tally tally_range(const Adjacency& adjacency, const Index* offsets, const Chunk& range,
                    std::uint64_t key) const {
    const auto* ids = adjacency.edge_ids.as<Index>();
    const auto* neighbours = adjacency.neighbours.as<Index>();
    const bool by_dst = side_ == Side::Dst;
    Tally tally;
    std::int64_t at = range.first_edge;
    for (std::int64_t row = range.first_row; row < range.end_row; ++row) {
      const std::int64_t start = offsets[row];
      for (const auto end = std::min<std::int64_t>(offsets[row + 1], range.end_edge); at < end;
           ++at) {
        const std::uint64_t hash = scramble(key + (ids != nullptr ? ids[at] : at));
        tally.misplaced += hash - scramble(key + at);
        if (ids != nullptr && at > start && ids[at] <= ids[at - 1]) {
          fail_damaged(file_->path(), edge_ids_->title(), " does not rise along row ", row);
        }
        if (!kThorough) continue;
        const std::int64_t src = by_dst ? neighbours[at] : row;
        const std::int64_t dst = by_dst ? row : neighbours[at];
        tally.edges += scramble(scramble(hash + src) + dst);
      }
    }
    return tally;
  }

  std::shared_ptr<const MappedFile> file_;
  Side side_;
  DType dtype_;
  const Section* offsets_;
  const Section* neighbours_;
  const Section* edge_ids_;  // null where the positions are in edge order
  Lazy<Outline> outline_;
  mutable std::atomic<bool> is_whole_ = false;
};

}  // namespace

StoredGraph load(const Path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  const GraphSizes& sizes = file->directory().sizes;
  const Section* offsets = file->find(group_of(Side::Dst), "offsets");
  const DType dtype =
      offsets != nullptr && offsets->dtype == "int64" ? DType::I64 : narrowest_index_type(sizes);
  const auto by_dst = std::make_shared<const MappedRows>(file, Side::Dst, dtype);
  const auto by_src = std::make_shared<const MappedRows>(file, Side::Src, dtype);
  return {file, Graph::from_stored(sizes, dtype, by_dst, by_src)};
}

void require_known_groups(const MappedFile& file) {
  constexpr std::array kKnown{"by_dst", "by_src", "srcdata", "dstdata",  "ndata",
                              "edata",  "gdata",  "batch",   "geometry", "node_names"};
  for (const Section& section : file.directory().sections) {
    if (section.essential && std::ranges::count(kKnown, section.group) == 0) {
      fail(ErrorKind::Value, file.path().string(), " holds '", section.group,
           "', which this release cannot read; upgrade Tiga");
    }
  }
}

void verify(const StoredGraph& stored, const Workers& workers) {
  const MappedFile& file = *stored.file;
  for (const Section& section : file.directory().sections) file.check(section, workers);
  const std::uint64_t key = random_key();
  const auto edges_by = [&](Side side) {
    return dynamic_cast<const MappedRows&>(*stored.graph.stored(side)).verify(key, workers);
  };
  if (edges_by(Side::Dst) != edges_by(Side::Src)) {
    fail_damaged(file.path(), "by_dst and by_src hold different edges");
  }
}

}  // namespace tiga::io
