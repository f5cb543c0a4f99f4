#include "io/writer.h"

#include <algorithm>
#include <utility>

namespace tiga::io {
namespace {

/// Milliseconds of writing between two looks for an interrupt.
constexpr std::size_t kWriteBytes = 64 * kBlockBytes;

Array index_array(Side rows, std::string_view name, const IndexArray& ids) {
  const Section section = index_section(rows, name, ids.size(), ids.dtype());
  return {section, Bytes(static_cast<const std::byte*>(ids.data()), section.bytes())};
}

}  // namespace

SectionWriter::SectionWriter(const File& file, Section section)
    : file_(file), section_(std::move(section)) {}

void SectionWriter::append(Bytes bytes) {
  if (!pending_.empty()) {
    const Bytes head = bytes.first(std::min(bytes.size(), kBlockBytes - pending_.size()));
    pending_.insert(pending_.end(), head.begin(), head.end());
    if (pending_.size() < kBlockBytes) return;
    write_blocks(pending_);
    bytes = bytes.subspan(head.size());
  }
  const Bytes tail = bytes.last(bytes.size() % kBlockBytes);
  write_blocks(bytes.first(bytes.size() - tail.size()));
  pending_.assign(tail.begin(), tail.end());
}

void SectionWriter::finish() {
  invariant(written_ + std::ssize(pending_) == section_.bytes(), "a section's data fits its shape");
  pending_.resize(section_.padded_bytes() - written_);
  write_blocks(pending_);
  // What is left before the next section is never written, and so reads as zeros.
  file_.write(section_.offset + written_, std::as_bytes(std::span(checksums_)));
}

void SectionWriter::write_blocks(Bytes bytes) {
  const std::int64_t offset = section_.offset + written_;
  for (std::int64_t first = 0; first < std::ssize(bytes); first += kBlockBytes) {
    const Bytes block = bytes.subspan(first, std::min(kBlockBytes, std::ssize(bytes) - first));
    checksums_.push_back(checksum(block, offset + first));
  }
  file_.write(offset, bytes);
  written_ += std::ssize(bytes);
}

SectionWriter Writer::begin(Section section) {
  if (std::ssize(section.shape) > kMaxRank) {
    fail(ErrorKind::Value, section.title(), " has ", section.shape.size(),
         " axes, but a stored graph holds at most ", kMaxRank, "; reshape it");
  }
  section.offset = sections_.empty() ? kHeaderBytes : sections_.back().end();
  sections_.push_back(section);
  return {draft_.file(), std::move(section)};
}

void Writer::add(const Array& array, const Workers& workers) {
  SectionWriter out = begin(array.section);
  for (std::size_t first = 0; first < array.data.size(); first += kWriteBytes) {
    workers.poll();
    const std::size_t size = std::min(kWriteBytes, array.data.size() - first);
    out.append(array.data.subspan(first, size));
    // The disk then works while the rest is copied, which takes a third off writing 200 MB.
    if (size == kWriteBytes) draft_.file().start_sync();
  }
  out.finish();
}

void Writer::commit(const GraphSizes& sizes) {
  write_directory({sizes, sections_}, draft_.file());
  draft_.commit();
}

void save(const Graph& graph, std::span<const Array> arrays, const Path& path, bool overwrite,
          const Workers& workers) {
  Writer writer(path, overwrite);
  for (const Side side : {Side::Dst, Side::Src}) {
    const Adjacency& rows = graph.by(side, workers);
    writer.add(index_array(side, "offsets", rows.offsets), workers);
    writer.add(index_array(side, "neighbours", rows.neighbours), workers);
    if (!rows.edge_ids.empty()) writer.add(index_array(side, "edge_ids", rows.edge_ids), workers);
  }
  for (const Array& array : arrays) writer.add(array, workers);
  writer.commit({graph.num(Side::Src), graph.num(Side::Dst), graph.num_edges()});
}

}  // namespace tiga::io
