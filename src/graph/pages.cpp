#include "graph/pages.h"

#include <algorithm>
#include <cstring>
#include <future>
#include <numeric>

#include "graph/edge_items.h"
#include "support/arithmetic.h"
#include "support/error.h"
#include "support/resident.h"

namespace tiga {
namespace {

/// Of the budget, a window on a mapped array takes one part in this many.
constexpr std::int64_t kWindowShare = 8;
/// What the system maps at both ends of two windows. It is left free, up to a quarter of the
/// budget.
constexpr std::int64_t kOverhang = 4 * kFaultAround;
/// A larger page is no faster, and its positions fit 32 bits unless it is one row.
constexpr std::int64_t kMostPageEdges = std::int64_t{1} << 30;

/// What the pages of one traversal look like.
struct Shape {
  Shape(const Adjacency& outline, const PageContents& contents)
      : dtype(outline.offsets.dtype()),
        picks_by_id(!outline.edge_ids.empty() && !contents.fields.empty()),
        has_ids(picks_by_id || contents.has_edge_ids),
        row_bytes(2 * size_of(dtype)),
        edge_bytes((row_bytes * (has_ids ? 2 : 1)) + contents.spare_bytes +
                   (picks_by_id ? EdgePicker::bytes_per_id(contents.fields) : 0)) {
    for (const EdgeArray& field : contents.fields) edge_bytes += 2 * field.item_bytes;
  }

  DType dtype;
  bool picks_by_id, has_ids;
  /// In the page that is used and the page that is read, together.
  std::int64_t row_bytes, edge_bytes;
};

/// Runs of chunks that end at the end of a row. The buffers must hold the most rows of any page and
/// the most edges of any, so each has a fixed share.
std::vector<Chunk> cut_pages(const Adjacency& outline, const Shape& shape, std::int64_t budget) {
  constexpr std::int64_t kRowShare = 8;
  const std::int64_t listed = std::ssize(outline.chunks) * std::int64_t{sizeof(Chunk)};
  const std::int64_t room =
      (budget - listed - (budget / kWindowShare) - std::min(budget / 4, kOverhang)) / kRowShare;
  const auto room_for = [&](const Chunk& range) {
    return std::max(
        (range.end_row - range.first_row) * shape.row_bytes,
        ceil_div((range.end_edge - range.first_edge) * shape.edge_bytes, kRowShare - 1));
  };
  std::vector<Chunk> pages;
  Chunk largest;
  for (auto chunk = outline.chunks.begin(); chunk != outline.chunks.end();) {
    const auto end = std::find_if(chunk, outline.chunks.end(), [&](const Chunk& other) {
      return other.first_row != chunk->first_row;
    });
    const Chunk rows{chunk->first_row, chunk->end_row, chunk->first_edge, (end - 1)->end_edge};
    chunk = end;
    if (room_for(rows) > room_for(largest)) largest = rows;
    if (!pages.empty()) {
      const Chunk both{pages.back().first_row, rows.end_row, pages.back().first_edge,
                       rows.end_edge};
      if (room_for(both) <= room && both.end_edge - both.first_edge <= kMostPageEdges) {
        pages.back() = both;
        continue;
      }
    }
    pages.push_back(rows);
  }
  const std::int64_t edges = largest.end_edge - largest.first_edge;
  if (edges > kMostPageEdges) {
    fail(ErrorKind::Value, "node ", largest.first_row, " has ", edges,
         " edges, and a page holds at most ", kMostPageEdges,
         "; call the kernel outside tg.execution");
  }
  if (room_for(largest) > room) {
    const std::int64_t least = 2 * (listed + (room_for(largest) * kRowShare));
    fail(ErrorKind::Value, "memory is ", format_bytes(static_cast<double>(budget)),
         ", too little for the ", edges, " edges of the nodes ", largest.first_row, " to ",
         largest.end_row - 1, ", which share a page; pass '", ceil_div(least, 1024),
         "KiB' or more");
  }
  if (pages.empty()) pages.emplace_back();
  return pages;
}

/// The memory of a page, which serves for one after another.
struct Sheet {
  Sheet(const Shape& shape, const PageContents& contents, std::int64_t rows, std::int64_t edges)
      : offsets(rows + 1 + kIndexPadding, shape.dtype),
        neighbours(edges + kIndexPadding, shape.dtype),
        edge_ids(shape.has_ids ? edges + kIndexPadding : 0, shape.dtype) {
    for (const EdgeArray& field : contents.fields)
      fields.emplace_back(edges, field.item_bytes, "a page");
  }

  IndexBuffer offsets, neighbours, edge_ids;
  std::vector<Buffer> fields;
};

template <typename Span>
Span part_of(const Span& ids, std::int64_t first, std::int64_t count) {
  return {ids.template as<std::byte>() + (first * size_of(ids.dtype())), count, ids.dtype()};
}

/// A buffer's indices up to `end`, with their padding.
IndexArray padded(const MutableIndexSpan& buffer, std::int64_t end) {
  std::memset(part_of(buffer, end, kIndexPadding).data(), 0,
              kIndexPadding * size_of(buffer.dtype()));
  return {{buffer.data(), end, buffer.dtype()}, nullptr};
}

class PageReader {
 public:
  PageReader(const StoredRows& file, const Adjacency& outline, const PageContents& contents,
             std::int64_t budget)
      : file_(file),
        outline_(outline),
        contents_(contents),
        shape_(outline, contents),
        ranges_(cut_pages(outline, shape_, budget)),
        window_(budget / kWindowShare),
        picker_(contents.fields, outline.edges, window_,
                shape_.picks_by_id ? most(&Chunk::first_edge, &Chunk::end_edge) : 0) {
    while (sheets_.size() < std::min<std::size_t>(ranges_.size(), 2)) {
      sheets_.emplace_back(shape_, contents, most(&Chunk::first_row, &Chunk::end_row),
                           most(&Chunk::first_edge, &Chunk::end_edge));
    }
  }

  [[nodiscard]] std::size_t pages() const { return ranges_.size(); }

  /// The page is valid until the one after the next is read.
  Page read(std::size_t number) {
    const Chunk& range = ranges_[number];
    const Sheet& sheet = sheets_[number % 2];
    const std::int64_t edges = range.end_edge - range.first_edge;
    copy_offsets(range, sheet);
    copy_positions(range, sheet);
    Page page{range.first_row,
              make_adjacency(padded(sheet.offsets, range.end_row - range.first_row + 1),
                             padded(sheet.neighbours, edges))};
    if (shape_.has_ids) page.edge_ids = padded(sheet.edge_ids, edges);

    if (shape_.picks_by_id) {
      picker_.choose(page.edge_ids);
    } else {
      picker_.choose(range.first_edge, edges);
    }
    for (std::size_t i = 0; i < sheet.fields.size(); ++i) {
      if (!shape_.picks_by_id) picker_.copy(contents_.fields[i], sheet.fields[i].data(), {});
      page.fields.emplace_back(sheet.fields[i].data(), edges * contents_.fields[i].item_bytes);
    }
    return page;
  }

  /// Fills in the fields that the page last read takes by id. Each item misses the caches, which is
  /// too much for one thread beside the kernel's.
  void complete(std::size_t number, const Workers& workers) const {
    for (std::size_t i = 0; shape_.picks_by_id && i < contents_.fields.size(); ++i) {
      picker_.copy(contents_.fields[i], sheets_[number % 2].fields[i].data(), workers);
    }
  }

 private:
  [[nodiscard]] std::int64_t most(std::int64_t Chunk::* first, std::int64_t Chunk::* end) const {
    std::int64_t count = 0;
    for (const Chunk& range : ranges_) count = std::max(count, range.*end - range.*first);
    return count;
  }

  void copy_offsets(const Chunk& range, const Sheet& sheet) const {
    sheet.offsets.visit([&]<typename Index>(Index* out) {
      const auto* offsets = outline_.offsets.as<Index>();
      std::transform(
          offsets + range.first_row, offsets + range.end_row + 1, out,
          [first = static_cast<Index>(range.first_edge)](Index at) { return at - first; });
    });
    file_.release({.first_row = range.first_row, .end_row = range.end_row + 1});
  }

  void copy_positions(const Chunk& range, const Sheet& sheet) const {
    const std::int64_t step = std::max<std::int64_t>(window_ / (2 * size_of(shape_.dtype)), 1);
    for (std::int64_t first = range.first_edge; first < range.end_edge; first += step) {
      const Chunk slice{.first_edge = first, .end_edge = std::min(first + step, range.end_edge)};
      const auto into = [&](const MutableIndexSpan& buffer) {
        return part_of(buffer, first - range.first_edge, slice.end_edge - first);
      };
      const auto copy = [&](const IndexSpan& from, const MutableIndexSpan& to) {
        copy_indices(part_of(from, first, slice.end_edge - first), into(to), {});
      };
      file_.check(slice, {});
      copy(outline_.neighbours, sheet.neighbours);
      if (shape_.has_ids && !outline_.edge_ids.empty()) {
        copy(outline_.edge_ids, sheet.edge_ids);
      } else if (shape_.has_ids) {
        into(sheet.edge_ids).visit([&](auto* out) {
          std::iota(out, out + (slice.end_edge - first), first);
        });
      }
      file_.release(slice);
    }
  }

  const StoredRows& file_;
  const Adjacency& outline_;
  const PageContents& contents_;
  Shape shape_;
  std::vector<Chunk> ranges_;
  std::int64_t window_;
  EdgePicker picker_;
  std::vector<Sheet> sheets_;
};

}  // namespace

void for_each_page(const PagedGraph& graph, Side side, const PageContents& contents,
                   const Workers& workers, FunctionRef<void(const Page&)> use) {
  const StoredRows* file = graph.stored().stored(side);
  invariant(file != nullptr, "only a stored graph has pages");
  PageReader reader(*file, file->outline(workers), contents, graph.budget());
  Page page = reader.read(0);
  reader.complete(0, workers);
  for (std::size_t number = 1; number < reader.pages(); ++number) {
    // If `use` throws, the future waits for the reader.
    std::future<Page> next = std::async(std::launch::async, &PageReader::read, &reader, number);
    use(page);
    workers.poll();
    page = next.get();
    reader.complete(number, workers);
  }
  use(page);
}

void write_back(const Page& page, const std::byte* items, std::int64_t item_bytes, std::byte* whole,
                const Workers& workers) {
  if (item_bytes == 0) return;
  parallel_ranges(page.rows.edges, kIndexGrain, workers, [&](std::int64_t first, std::int64_t end) {
    with_item_copy(item_bytes, [&](auto copy) {
      page.edge_ids.visit([=](const auto* ids) {
        for (std::int64_t at = first; at < end; ++at)
          copy(whole + (ids[at] * item_bytes), items + (at * item_bytes));
      });
    });
  });
}

}  // namespace tiga
