// The stored format: the header, the directory, and the topology as whole arrays and as pages.
#include "io/stored_graph.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "graph/pages.h"
#include "harness.h"

namespace tiga::fuzz {
namespace {

using Input = std::span<std::uint8_t>;
using Edges = std::vector<std::pair<std::int64_t, std::int64_t>>;

// Places in the header.
constexpr std::size_t kDirectoryOffset = 16;
constexpr std::size_t kDirectoryBytes = 24;
constexpr std::size_t kDirectoryChecksum = 32;
constexpr std::size_t kOwnChecksum = 56;

/// Where the header says that the directory starts, if that is in the file.
std::optional<std::size_t> start_of_directory(Input file) {
  if (file.size() < io::kHeaderBytes) return {};
  std::uint64_t offset = 0;
  std::memcpy(&offset, &file[kDirectoryOffset], sizeof offset);
  return offset >= io::kHeaderBytes && offset < file.size() ? std::optional(offset) : std::nullopt;
}

std::vector<io::Section> sections_of(Input file) {
  try {
    return io::read_directory(std::as_bytes(file), "").sections;
  } catch (const Error&) {
    return {};
  }
}

/// Makes the checksums agree with the contents, as a faulty writer's would.
void seal(Input file) {
  const auto put = [&](std::size_t at, std::uint64_t word) {
    std::memcpy(&file[at], &word, sizeof word);
  };
  const auto sum = [&](std::size_t first, std::size_t size) {
    return io::checksum(std::as_bytes(file).subspan(first, size), first);
  };
  if (file.size() < io::kHeaderBytes) return;
  if (const auto start = start_of_directory(file)) {
    put(kDirectoryBytes, file.size() - *start);
    put(kDirectoryChecksum, sum(*start, file.size() - *start));
  }
  put(kOwnChecksum, sum(0, kOwnChecksum));
  for (const io::Section& section : sections_of(file)) {
    for (std::int64_t block = 0; block < section.blocks(); ++block) {
      const std::int64_t first = block * io::kBlockBytes;
      put(section.offset + section.padded_bytes() + 8 * block,
          sum(section.offset + first, std::min(io::kBlockBytes, section.padded_bytes() - first)));
    }
  }
}

/// A file is mostly padding, so changes are aimed at the directory and at the sections' data.
std::size_t mutate(std::uint8_t* data, std::size_t size, std::size_t most, unsigned choice) {
  const Input file(data, size);
  const std::optional<std::size_t> start = start_of_directory(file);
  if (!start || choice % 8 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::vector<io::Section> sections = sections_of(file);
  if (sections.empty() || choice % 8 < 4) {
    return *start + LLVMFuzzerMutate(data + *start, size - *start, most - *start);
  }
  const io::Section& section = sections[choice / 8 % sections.size()];
  const std::size_t bytes = std::max<std::int64_t>(section.bytes(), 1);
  LLVMFuzzerMutate(data + section.offset, bytes, bytes);
  return size;
}

/// Reads all that a kernel would, and returns the source and the destination of each edge.
Edges traverse(const Graph& graph, Side side) {
  const Adjacency& rows = graph.by(side);
  Edges edges(graph.num_edges(), {-1, -1});
  for (const Chunk& chunk : rows.chunks) {
    for (std::int64_t row = chunk.first_row; row < chunk.end_row; ++row) {
      const std::int64_t end = std::min(rows.offsets[row + 1], chunk.end_edge);
      for (std::int64_t at = std::max(rows.offsets[row], chunk.first_edge); at < end; ++at) {
        const std::int64_t other = rows.neighbours[at];
        invariant(other >= 0 && other < graph.num(opposite(side)), "a neighbour is a node");
        edges.at(rows.edge_id(at)) =
            side == Side::Dst ? std::pair(other, row) : std::pair(row, other);
      }
    }
  }
  invariant(std::ranges::count(edges, Edges::value_type(-1, -1)) == 0, "each edge has a place");
  invariant(rows.neighbours[rows.edges + kIndexPadding - 1] == 0, "a kernel may read ahead");
  return edges;
}

/// Pages are checked as they are read, and not as `Graph::by` checks the whole.
void page_through(const Graph& graph, Side side) {
  const std::vector<std::byte> field(graph.num_edges());
  const PageContents contents{.fields = {{field.data(), 1, 1}}, .has_edge_ids = true};
  for_each_page(PagedGraph(graph, 1 << 20), side, contents, {}, [&](const Page& page) {
    for (std::int64_t at = 0; at < page.rows.edges; ++at) {
      const std::int64_t node = page.rows.neighbours[at];
      const std::int64_t edge = page.edge_ids[at];
      invariant(node >= 0 && node < graph.num(opposite(side)), "a page's neighbour is a node");
      invariant(edge >= 0 && edge < graph.num_edges(), "a page's edge is the graph's");
    }
  });
}

void read_stored(const std::string& path) {
  std::optional<io::StoredGraph> loaded;
  if (!accepts(path, [&] { loaded = io::load(path); })) return;
  const io::StoredGraph& stored = loaded.value();
  Edges by_dst;
  Edges by_src;
  bool is_usable = true;
  for (const Side side : {Side::Dst, Side::Src}) {
    is_usable &= accepts(path, [&] {
      page_through(stored.graph, side);
      invariant(stored.graph.degrees(side).size() == stored.graph.num(side), "a degree a node");
      (side == Side::Dst ? by_dst : by_src) = traverse(stored.graph, side);
    });
  }
  if (accepts(path, [&] { io::verify(stored); })) {
    invariant(is_usable && by_dst == by_src, "what is verified is one graph");
  }
}

}  // namespace
}  // namespace tiga::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  const auto choice = static_cast<unsigned>(tiga::io::scramble(seed));
  size = tiga::fuzz::mutate(data, size, most, choice / 32);
  if (choice % 32 != 0) tiga::fuzz::seal({data, size});
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tiga::fuzz::read_stored(tiga::fuzz::as_file({data, size}));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
