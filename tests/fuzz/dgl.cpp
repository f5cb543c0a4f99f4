// DGL's files of graphs and of features.
#include "io/dgl.h"

#include <algorithm>
#include <vector>

#include "harness.h"
#include "io/checksum.h"

namespace tiga::fuzz {
namespace {

/// A file of graphs starts with so many bytes, of which all but the first 32 are ignored.
constexpr std::size_t kIgnoredHead = 4096;

void check(const std::vector<io::DglArray>& arrays) {
  for (const io::DglArray& array : arrays) {
    std::int64_t items = 1;
    for (const std::int64_t size : array.shape) items *= size;
    const std::int64_t bits = std::stoi(array.dtype.substr(array.dtype.find_first_of("1368")));
    invariant(array.bytes == items * (bits / 8), "an array's bytes fill its shape");
    io::checksum(io::Bytes(array.data.get(), array.bytes), 0);  // reads them, for the sanitizer
  }
}

void check(const Graph& graph) {
  for (const Side side : {Side::Dst, Side::Src}) {
    const Adjacency& rows = graph.by(side);
    invariant(rows.rows == graph.num(opposite(side)), "a part is square");
    for (std::int64_t at = 0; at < rows.edges; ++at) {
      invariant(rows.neighbours[at] >= 0 && rows.neighbours[at] < rows.rows,
                "a neighbour is a node");
    }
  }
}

void read_dgl(const std::string& path) {
  accepts(path, [&] { check(io::read_dgl_arrays(path)); });
  accepts(path, [&] {
    const io::DglGraph found = io::read_dgl_graph(path);
    check(found.graph);
    check(found.ndata);
    check(found.edata);
  });
}

}  // namespace
}  // namespace tiga::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  using tiga::fuzz::kIgnoredHead;
  const std::size_t kept = size > kIgnoredHead && seed % 16 != 0 ? kIgnoredHead : 0;
  return kept + LLVMFuzzerMutate(data + kept, size - kept, most - kept);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tiga::fuzz::read_dgl(tiga::fuzz::as_file({data, size}));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
