#include "io/dgl.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "io/format.h"
#include "support/buffer.h"
#include "support/error.h"

namespace tiga::io {
namespace {

// The words that DGL's records start with.
constexpr std::uint64_t kArrayMark = 0xDD5E40F096B4A13F;
constexpr std::uint64_t kFeaturesMark = 0xDD5A9FBE3FA2443F;
constexpr std::uint64_t kCompressedMark = 0xDD6CD31205DFF127;
constexpr std::uint64_t kCooMark = 0xDD61FFD305DFF127;
constexpr std::uint64_t kMetagraphMark = 0xDD3C5FFE20046ABF;
constexpr std::uint64_t kRelationMark = 0xDD2E60F0F6B4A127;
constexpr std::uint64_t kGraphMark = 0xDD589FBE35224ABF;
constexpr std::uint64_t kGraphFileMark = 0xDD2E4FF046B4A13F;

constexpr std::int64_t kGraphHeaderBytes = 4096;
constexpr std::int64_t kWord = 8;
/// Milliseconds of reading between two looks for an interrupt.
constexpr std::int64_t kReadBytes = std::int64_t{16} << 20;

/// Reads a file from front to back, and never past its end.
class Reader {
 public:
  Reader(const Path& path, const Workers& workers)
      : path_(path), file_(File::open(path)), size_(file_.size()), workers_(workers) {}

  template <typename... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::Value, path_.string(), " is damaged: ", parts...,
         "; copy it again, or partition the graph again");
  }

  [[nodiscard]] std::int64_t left() const { return size_ - at_; }

  void require(std::uint64_t count, std::int64_t item_bytes) const {
    if (std::cmp_greater(count, left() / item_bytes)) {
      refuse("it is cut off at ", size_, " bytes, within the record at byte ", at_);
    }
  }

  void skip(std::uint64_t count, std::int64_t item_bytes = 1) {
    require(count, item_bytes);
    at_ += count * item_bytes;
  }

  void skip_to(std::int64_t offset) { skip(offset - at_); }

  void read(std::span<std::byte> bytes) {
    require(bytes.size(), 1);
    while (!bytes.empty()) {
      workers_.poll();
      const auto piece = bytes.first(std::min(std::ssize(bytes), kReadBytes));
      file_.read(at_, piece);
      at_ += std::ssize(piece);
      bytes = bytes.subspan(piece.size());
    }
  }

  template <typename Number = std::uint64_t>
  Number take() {
    Number number{};
    read(std::as_writable_bytes(std::span(&number, 1)));
    return number;
  }

  /// The length of a list whose items take `item_bytes` or more.
  std::int64_t count(std::int64_t item_bytes) {
    const std::uint64_t count = take();
    require(count, item_bytes);
    return static_cast<std::int64_t>(count);
  }

  void expect(std::uint64_t word, std::string_view what) {
    if (take() != word) refuse("byte ", at_ - kWord, " is not the start of ", what);
  }

  std::string text() {
    std::string text(count(1), '\0');
    read(std::as_writable_bytes(std::span(text)));
    return text;
  }

  void finish() const {
    if (left() != 0) refuse(left(), " bytes follow its end");
  }

 private:
  Path path_;
  File file_;
  std::int64_t size_;
  const Workers& workers_;
  std::int64_t at_ = 0;
};

std::string read_dtype(Reader& in, std::int64_t& item_bytes) {
  constexpr std::array<std::string_view, 5> kKinds = {"int", "uint", "float", "", "bfloat"};
  constexpr std::array<std::string_view, 12> kKnown = {"int8",    "int16",   "int32",   "int64",
                                                       "uint8",   "uint16",  "uint32",  "uint64",
                                                       "float16", "float32", "float64", "bfloat16"};
  const unsigned code = in.take<std::uint8_t>();
  const unsigned bits = in.take<std::uint8_t>();
  const unsigned lanes = in.take<std::uint16_t>();
  std::string name = cat(code < kKinds.size() ? kKinds[code] : "", bits);
  if (lanes != 1 || std::ranges::find(kKnown, name) == kKnown.end()) {
    in.refuse("an array has the unknown type ", code, " of ", lanes, " x ", bits, " bits");
  }
  item_bytes = bits / 8;
  return name;
}

DglArray read_array(Reader& in) {
  in.expect(kArrayMark, "an array");
  in.skip(2, kWord);  // a reserved word, and the device
  const auto rank = in.take<std::uint32_t>();
  if (rank > kMaxRank) in.refuse("an array has ", rank, " axes");
  DglArray array;
  array.dtype = read_dtype(in, array.bytes);
  // Without its axes of length 0, since an empty tensor's strides must not overflow either.
  std::int64_t extent = array.bytes;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    const auto size = array.shape.emplace_back(in.take<std::int64_t>());
    if (size < 0 || __builtin_mul_overflow(extent, std::max<std::int64_t>(size, 1), &extent)) {
      in.refuse("an array has an axis of ", size);
    }
    array.bytes *= size;
  }
  if (in.count(1) != array.bytes) {
    in.refuse("an array's length does not fit its shape (", join(array.shape), ")");
  }
  const auto buffer = std::make_shared<Buffer>(array.bytes, 1, "an array of a DGL file");
  array.data = {buffer, buffer->data()};
  in.read({buffer->data(), static_cast<std::size_t>(array.bytes)});
  return array;
}

std::vector<DglArray> read_named(Reader& in) {
  std::vector<DglArray> arrays;
  for (std::int64_t left = in.count(kWord); left > 0; --left) {
    std::string name = in.text();
    arrays.push_back(read_array(in));
    arrays.back().name = std::move(name);
  }
  return arrays;
}

IndexArray read_ids(Reader& in) {
  const DglArray array = read_array(in);
  if (array.shape.size() != 1 || (array.dtype != "int32" && array.dtype != "int64")) {
    in.refuse("a list of ids is ", array.dtype, " of shape (", join(array.shape), ")");
  }
  IndexBuffer ids(array.shape[0], array.dtype == "int32" ? DType::I32 : DType::I64);
  std::copy_n(array.data.get(), array.bytes, static_cast<std::byte*>(ids.data()));
  return std::move(ids).freeze();
}

/// A COO or a CSR record.
struct Matrix {
  bool compressed = false;
  std::int64_t num_columns = 0;
  std::int64_t num_rows = 0;
  IndexArray rows;  ///< An id for each entry, or if compressed an offset for each row.
  IndexArray columns;
  IndexArray edge_ids;  ///< Empty if they are the positions.
};

Matrix read_matrix(Reader& in, bool compressed) {
  in.expect(compressed ? kCompressedMark : kCooMark, compressed ? "a CSR matrix" : "a COO matrix");
  Matrix matrix{
      compressed,  in.take<std::int64_t>(), in.take<std::int64_t>(), read_ids(in), read_ids(in),
      read_ids(in)};
  in.skip(compressed ? 1 : 2);  // whether it is sorted
  return matrix;
}

void skip_metagraph(Reader& in) {
  in.expect(kMetagraphMark, "a graph of types");
  read_matrix(in, true);
}

/// The first of the relation's formats, and whether its rows are the destinations.
std::pair<Matrix, bool> read_relation(Reader& in) {
  constexpr std::uint64_t kCoo = 1;
  constexpr std::uint64_t kCsr = 2;
  constexpr std::uint64_t kCsc = 4;
  constexpr std::uint64_t kIsMask = std::uint64_t{1} << 32;
  in.expect(kRelationMark, "a relation");
  const std::uint64_t saved = in.take();
  in.skip(kWord);  // the formats that DGL may convert it to
  const std::uint64_t numbered = saved == 3 ? kCsc : saved;  // as old releases count them
  const std::uint64_t formats = (saved & kIsMask) != 0 ? saved ^ kIsMask : numbered;
  std::optional<std::pair<Matrix, bool>> first;
  for (const std::uint64_t format : {kCoo, kCsr, kCsc}) {
    if ((formats & format) == 0) continue;
    skip_metagraph(in);
    Matrix matrix = read_matrix(in, format != kCoo);
    if (!first) first = {std::move(matrix), format == kCsc};
  }
  if (!first) in.refuse("its edges are in the unknown format ", saved);
  return *std::move(first);
}

/// Rows are sources. Faults are Errors in the words of Graph's constructors.
Graph graph_of(const Matrix& matrix, const Workers& workers) {
  const CooOptions sizes{.num_src = matrix.num_rows, .num_dst = matrix.num_columns};
  Graph stored = matrix.compressed ? Graph::from_csr(matrix.rows, matrix.columns,
                                                     {.num_src = matrix.num_columns}, workers)
                                         .transposed()
                                   : Graph::from_coo(matrix.rows, matrix.columns, sizes, workers);
  if (stored.num(Side::Src) != matrix.num_rows) {
    fail(ErrorKind::Value, "it has offsets for ", stored.num(Side::Src), " of its ",
         matrix.num_rows, " nodes");
  }
  if (matrix.edge_ids.empty()) return stored;
  const std::int64_t edges = stored.num_edges();
  const IndexBuffer rows(edges, DType::I64);
  const IndexBuffer columns(edges, DType::I64);
  stored.list_edges(rows, columns, workers);
  std::vector<std::int64_t> src(edges, -1);
  std::vector<std::int64_t> dst(edges);
  for (std::int64_t at = 0; at < std::max(edges, matrix.edge_ids.size()); ++at) {
    const std::int64_t edge = matrix.edge_ids.size() == edges ? matrix.edge_ids[at] : -1;
    if (edge < 0 || edge >= edges || src[edge] >= 0) {
      fail(ErrorKind::Value, "its edge ids do not hold each edge once");
    }
    src[edge] = rows[at];
    dst[edge] = columns[at];
  }
  return Graph::from_coo(std::span<const std::int64_t>(src), std::span<const std::int64_t>(dst),
                         sizes, workers);
}

void expect_one(Reader& in, std::string_view things) {
  if (const std::uint64_t count = in.take(); count != 1) {
    in.refuse("it holds ", count, " ", things, ", but a part has one");
  }
}

}  // namespace

std::vector<DglArray> read_dgl_arrays(const Path& path, const Workers& workers) {
  Reader in(path, workers);
  in.expect(kFeaturesMark, "a DGL file of features");
  in.skip(kWord);  // the count, which comes again
  std::vector<DglArray> arrays = read_named(in);
  in.finish();
  return arrays;
}

DglGraph read_dgl_graph(const Path& path, const Workers& workers) {
  Reader in(path, workers);
  in.expect(kGraphFileMark, "a DGL file of graphs");
  in.expect(2, "version 2");
  in.expect(2, "a DGLGraph");
  expect_one(in, "graphs");
  in.skip_to(kGraphHeaderBytes + kWord);  // past the graph's offset, since it follows the labels
  read_named(in);
  in.expect(kGraphMark, "a graph");
  skip_metagraph(in);
  expect_one(in, "edge types");
  const auto [matrix, by_dst] = read_relation(in);
  expect_one(in, "node types");
  const auto nodes = in.take<std::int64_t>();
  expect_one(in, "node types");
  std::vector<DglArray> ndata = read_named(in);
  expect_one(in, "edge types");
  std::vector<DglArray> edata = read_named(in);
  for (const std::string_view names : {"node types", "edge types"}) {
    expect_one(in, names);
    in.text();
  }
  in.skip(in.count(1) + kWord);  // the index of the graphs
  in.finish();
  // A part has an id for each node, so no file of this size calls for more memory than that.
  const bool fits = std::ranges::any_of(ndata, [&](const DglArray& array) {
    return !array.shape.empty() && array.shape[0] == nodes && array.bytes >= nodes;
  });
  if (!fits || matrix.num_rows != nodes || matrix.num_columns != nodes) {
    in.refuse("its edges and its node data do not agree that it has ", nodes, " nodes");
  }
  try {
    const Graph graph = graph_of(matrix, workers);
    return {by_dst ? graph.transposed() : graph, std::move(ndata), std::move(edata)};
  } catch (const Error& error) {
    const std::string_view message = error.what();
    in.refuse(message.substr(0, message.find(';')));
  }
}

}  // namespace tiga::io
