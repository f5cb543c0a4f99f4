// Edges wait on the disk until their number, and so the width of the indices, is known. Then each
// grouping is sorted in runs that fit the memory, and all its runs are merged in one pass.
#include "io/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <queue>
#include <utility>
#include <vector>

#include "support/arithmetic.h"
#include "support/memory.h"

namespace tiga::io {
namespace {

template <typename Index>
struct Record {
  Index row;
  Index neighbour;
  Index edge;
};

/// The fewest records that the merge reads from a run at once.
constexpr std::int64_t kMinWindow = 128;
/// Entries that a stream moves at once.
constexpr std::int64_t kStreamItems = 16384;
/// The streams of more buckets than this has bits for fall out of the caches.
constexpr int kMaxDigitBits = 11;

/// A run is sorted between two buffers.
template <typename Index>
constexpr std::int64_t kSortBytes = 2 * sizeof(Record<Index>);

/// The memory that merges so many edges in one pass, at the wider indices.
double memory_for(std::int64_t edges) {
  constexpr double kWindowBytes = kMinWindow * sizeof(Record<std::int64_t>);
  return std::sqrt(static_cast<double>(edges) * kSortBytes<std::int64_t> * kWindowBytes);
}

template <typename Item>
void read_items(const File& file, std::int64_t first, std::span<Item> items) {
  file.read(first * sizeof(Item), std::as_writable_bytes(items));
}

/// Writes a section an entry at a time.
template <typename Index>
class IndexStream {
 public:
  explicit IndexStream(SectionWriter out) : out_(std::move(out)), entries_(kStreamItems) {}

  void push(Index entry) {
    entries_[count_++] = entry;
    if (count_ == kStreamItems) flush();
  }
  void finish() {
    flush();
    out_.finish();
  }

 private:
  void flush() { out_.append(std::as_bytes(std::span(entries_).first(std::exchange(count_, 0)))); }

  SectionWriter out_;
  std::vector<Index> entries_;
  std::int64_t count_ = 0;
};

struct Grouping {
  Side side;
  DType dtype;
  std::int64_t rows;
  std::int64_t edges;
  const File& keys;
  const File& neighbours;
  bool is_sorted;
  std::int64_t memory;
  const File& runs;
  const Workers& workers;
  const Progress& progress;

  void report(std::int64_t count) const {
    workers.poll();
    if (progress) progress(count);
  }
};

template <typename Index>
class ExternalSort {
 public:
  explicit ExternalSort(const Grouping& grouping)
      : in_(grouping),
        run_size_(std::clamp<std::int64_t>(in_.edges, 1, in_.memory / kSortBytes<Index>)),
        records_(2 * run_size_) {}

  void run(Writer& writer) {
    for (std::int64_t first = 0; first < in_.edges; first += run_size_) {
      const Records run = Records(records_).first(std::min(run_size_, in_.edges - first));
      fill(run, first);
      const Records sorted = in_.is_sorted ? run : sort(run, Records(records_).last(run.size()));
      in_.runs.write(first * sizeof(Record<Index>), std::as_bytes(sorted));
      in_.report(std::ssize(run));
    }
    write_rows(writer);
  }

 private:
  using Records = std::span<Record<Index>>;

  /// What is left of a run: the part in memory, and the records [next, end) of the file.
  struct Run {
    Records buffer;
    Records window;
    std::int64_t next = 0;
    std::int64_t end = 0;
  };

  void fill(Records run, std::int64_t first_edge) const {
    std::vector<std::int64_t> keys(kStreamItems);
    std::vector<std::int64_t> neighbours(kStreamItems);
    for (std::int64_t first = 0; first < std::ssize(run); first += kStreamItems) {
      in_.workers.poll();
      const std::int64_t count = std::min(kStreamItems, std::ssize(run) - first);
      const std::int64_t edge = first_edge + first;
      read_items(in_.keys, edge, std::span(keys).first(count));
      read_items(in_.neighbours, edge, std::span(neighbours).first(count));
      for (std::int64_t i = 0; i < count; ++i) {
        run[first + i] = {static_cast<Index>(keys[i]), static_cast<Index>(neighbours[i]),
                          static_cast<Index>(edge + i)};
      }
    }
  }

  /// A stable radix sort by row. Returns whichever of the two spans holds the result.
  Records sort(Records from, Records to) const {
    const int bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(in_.rows)));
    const auto digit_bits = static_cast<int>(ceil_div(bits, ceil_div(bits, kMaxDigitBits)));
    const Index mask = (Index{1} << digit_bits) - 1;
    std::vector<std::int64_t> cursors;
    for (int shift = 0; shift < bits; shift += digit_bits) {
      in_.workers.poll();
      cursors.assign(mask + 1, 0);
      for (const Record<Index>& record : from) ++cursors[(record.row >> shift) & mask];
      std::int64_t position = 0;
      for (std::int64_t& cursor : cursors) position += std::exchange(cursor, position);
      for (const Record<Index>& record : from) to[cursors[(record.row >> shift) & mask]++] = record;
      std::swap(from, to);
    }
    return from;
  }

  /// Whether the run has another record, which is then the first of its window.
  bool refill(Run& run) const {
    if (!run.window.empty()) return true;
    run.window = run.buffer.first(std::min(std::ssize(run.buffer), run.end - run.next));
    read_items(in_.runs, run.next, run.window);
    run.next += std::ssize(run.window);
    in_.report(std::ssize(run.window));
    return !run.window.empty();
  }

  /// Runs are in edge order, so taking equal rows from the earlier run keeps the sort stable.
  template <typename Emit>
  void merge(const Emit& emit) {
    constexpr std::int64_t kMaxWindow = 16 * kStreamItems;  // larger ones only leave the caches
    const std::int64_t count = ceil_div(in_.edges, run_size_);
    using Head = std::pair<Index, std::int64_t>;  // a run's next row, and the run
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    std::vector<Run> runs(count);
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t window = std::min(std::ssize(records_) / count, kMaxWindow);
      runs[i] = {.buffer = Records(records_).subspan(i * window, window),
                 .next = i * run_size_,
                 .end = std::min(in_.edges, (i + 1) * run_size_)};
      refill(runs[i]);
      heads.emplace(runs[i].window[0].row, i);
    }
    while (!heads.empty()) {
      const std::int64_t i = heads.top().second;
      heads.pop();
      Run& run = runs[i];
      while (refill(run)) {
        const Head head{run.window[0].row, i};
        if (!heads.empty() && heads.top() < head) {
          heads.push(head);
          break;
        }
        emit(run.window[0]);
        run.window = run.window.subspan(1);
      }
    }
  }

  void write_rows(Writer& writer) {
    const auto begin = [&](std::string_view name, std::int64_t size) {
      return IndexStream<Index>(writer.begin(index_section(in_.side, name, size, in_.dtype)));
    };
    IndexStream<Index> offsets = begin("offsets", in_.rows + 1);
    IndexStream<Index> neighbours = begin("neighbours", in_.edges);
    std::optional<IndexStream<Index>> edge_ids;
    if (!in_.is_sorted) edge_ids.emplace(begin("edge_ids", in_.edges));
    std::int64_t row = 0;
    Index position = 0;
    const auto start_rows_through = [&](std::int64_t last) {
      for (; row <= last; ++row) {
        if (row % kIndexGrain == 0) in_.workers.poll();
        offsets.push(position);
      }
    };
    merge([&](const Record<Index>& record) {
      start_rows_through(record.row);
      neighbours.push(record.neighbour);
      if (edge_ids) edge_ids->push(record.edge);
      ++position;
    });
    start_rows_through(in_.rows);
    offsets.finish();
    neighbours.finish();
    if (edge_ids) edge_ids->finish();
  }

  Grouping in_;
  std::int64_t run_size_;
  std::vector<Record<Index>> records_;
};

void copy_section(const File& from, SectionWriter out, const Workers& workers) {
  std::vector<std::byte> buffer(4 * kBlockBytes);
  for (std::int64_t first = 0, size = from.size(); first < size; first += std::ssize(buffer)) {
    workers.poll();
    const auto part = std::span(buffer).first(std::min(std::ssize(buffer), size - first));
    from.read(first, part);
    out.append(part);
  }
  out.finish();
}

/// Ids far apart, as hashes are, ask for offsets without end. Writing would find out too late.
void require_room(const GraphSizes& sizes, DType dtype, const Path& path) {
  const double nodes = static_cast<double>(sizes.num_src) + static_cast<double>(sizes.num_dst);
  const double bytes = nodes * static_cast<double>(size_of(dtype));
  const auto space = std::filesystem::space(std::filesystem::absolute(path).parent_path());
  if (space.capacity == 0 || bytes <= static_cast<double>(space.capacity)) return;
  fail(ErrorKind::Memory, "a graph of ", std::max(sizes.num_src, sizes.num_dst), " nodes needs ",
       format_bytes(bytes), ", but the disk of ", path.string(), " holds ",
       format_bytes(static_cast<double>(space.capacity)), "; renumber the nodes with relabel=True");
}

}  // namespace

Converter::Converter(const Path& path, bool overwrite, std::int64_t memory)
    : path_(path),
      memory_(std::min(memory, physical_memory() / 2)),
      writer_(path, overwrite),
      src_{File::scratch_beside(path)},
      dst_{File::scratch_beside(path)},
      values_(File::scratch_beside(path)) {
  if (memory < kMinConvertBytes) {
    fail(ErrorKind::Value, "memory is ", memory, " bytes; pass ", kMinConvertBytes, " or more");
  }
}

void Converter::Ends::append(std::span<const std::int64_t> more, std::int64_t count_before) {
  if (more.empty()) return;
  const auto [least, most] = std::ranges::minmax(more);
  if (least < 0) fail(ErrorKind::Value, "an id is ", least, ", but node ids cannot be negative");
  is_sorted = is_sorted && more[0] >= largest && std::ranges::is_sorted(more);
  largest = std::max(largest, most);
  ids.write(count_before * sizeof(std::int64_t), std::as_bytes(more));
}

void Converter::add(std::span<const std::int64_t> src, std::span<const std::int64_t> dst,
                    Bytes values) {
  invariant(src.size() == dst.size(), "every edge has two ends");
  if (memory_for(edges_ + std::ssize(src)) > static_cast<double>(memory_)) {
    fail(ErrorKind::Value, "sorting more than ", edges_, " edges takes more than the ",
         format_bytes(static_cast<double>(memory_)), " that memory leaves for it; raise memory");
  }
  src_.append(src, edges_);
  dst_.append(dst, edges_);
  values_.write(values_.size(), values);
  edges_ += std::ssize(src);
}

void Converter::finish(std::int64_t num_src, std::int64_t num_dst,
                       const std::optional<Section>& values, std::span<const Array> arrays,
                       const Workers& workers, const Progress& progress) {
  if (src_.largest >= num_src || dst_.largest >= num_dst) {
    fail(ErrorKind::Value, "ids go up to ", src_.largest, " and ", dst_.largest,
         ", but num_src is ", num_src, " and num_dst is ", num_dst,
         "; ids must be less than these");
  }
  const GraphSizes sizes{num_src, num_dst, edges_};
  const DType dtype = narrowest_index_type(sizes);
  require_room(sizes, dtype, path_);
  const File runs = File::scratch_beside(path_);
  const auto group = [&](Side side, std::int64_t rows, const Ends& keys, const Ends& others) {
    const Grouping grouping{side,           dtype,   rows, edges_,  keys.ids, others.ids,
                            keys.is_sorted, memory_, runs, workers, progress};
    if (dtype == DType::I32) return ExternalSort<std::int32_t>(grouping).run(writer_);
    ExternalSort<std::int64_t>(grouping).run(writer_);
  };
  group(Side::Dst, num_dst, dst_, src_);
  group(Side::Src, num_src, src_, dst_);
  if (values) copy_section(values_, writer_.begin(*values), workers);
  for (const Array& array : arrays) writer_.add(array, workers);
  writer_.commit(sizes);
}

}  // namespace tiga::io
