#include "io/format.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "support/arithmetic.h"

namespace tiga::io {
namespace {

/// "\x89TIGA\r\n\x1a". Its first byte and its line end show a transfer as text.
constexpr std::uint64_t kMagic = 0x1a0a0d4147495489;
constexpr std::int64_t kEssential = 1;
/// Far beyond any disk, and low enough that sums of sizes cannot overflow.
constexpr std::int64_t kMaxSize = std::int64_t{1} << 60;

struct Header {
  std::uint64_t magic = kMagic;
  std::uint64_t version = kFormatVersion;
  std::uint64_t directory_offset = 0;
  std::uint64_t directory_bytes = 0;
  std::uint64_t directory_checksum = 0;
  std::uint64_t reserved_first = 0;
  std::uint64_t reserved_second = 0;
  std::uint64_t own_checksum = 0;

  [[nodiscard]] Bytes bytes() const { return std::as_bytes(std::span(this, 1)); }
  [[nodiscard]] std::uint64_t sum() const { return checksum(bytes().first(kHeaderBytes - 8), 0); }
};
static_assert(sizeof(Header) == kHeaderBytes);

void put(std::string& out, std::int64_t number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void put(std::string& out, const std::string& text) {
  put(out, std::ssize(text));
  out += text;
}

std::string encode(const Directory& directory) {
  std::string out;
  const auto [num_src, num_dst, num_edges] = directory.sizes;
  for (const std::int64_t size : {num_src, num_dst, num_edges}) put(out, size);
  put(out, std::ssize(directory.sections));
  for (const Section& section : directory.sections) {
    put(out, section.group);
    put(out, section.name);
    put(out, section.dtype);
    put(out, section.item_bytes);
    put(out, section.essential ? kEssential : 0);
    put(out, section.offset);
    put(out, std::ssize(section.shape));
    for (const std::int64_t size : section.shape) put(out, size);
  }
  return out;
}

class Decoder {
 public:
  Decoder(Bytes bytes, const Path& path) : rest_(bytes), path_(path) {}

  Directory directory(std::int64_t end_of_sections) {
    Directory directory{.sizes = {number("num_src"), number("num_dst"), number("num_edges")}};
    std::set<std::pair<std::string, std::string>> seen;
    std::int64_t end = kHeaderBytes;
    for (std::int64_t left = number("the number of sections"); left > 0; --left) {
      const Section& next = directory.sections.emplace_back(section());
      if (next.offset < end || next.offset % kSectionAlignment != 0 ||
          next.end() > end_of_sections) {
        fail_damaged(path_, next.title(), " claims ", next.bytes(), " bytes at offset ",
                     next.offset, ", where the file has no such room");
      }
      if (!seen.emplace(next.group, next.name).second) {
        fail_damaged(path_, "it has ", next.title(), " twice");
      }
      end = next.end();
    }
    if (!rest_.empty()) fail_damaged(path_, "its directory goes on after the last section");
    return directory;
  }

 private:
  Section section() {
    Section section{.group = text(),
                    .name = text(),
                    .dtype = text(),
                    .item_bytes = number("the size of an element"),
                    .essential = number("a section's flags", kEssential) != 0,
                    .offset = number("an offset")};
    // An empty axis does not excuse the others: strides are their products.
    std::int64_t room = kMaxSize / std::max<std::int64_t>(section.item_bytes, 1);
    for (std::int64_t left = number("a number of axes", kMaxRank); left > 0; --left) {
      section.shape.push_back(number("the length of an axis", room));
      room /= std::max<std::int64_t>(section.shape.back(), 1);
    }
    return section;
  }

  Bytes take(std::size_t count) {
    if (count > rest_.size()) fail_damaged(path_, "its directory ends early");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  std::int64_t number(std::string_view what, std::uint64_t most = kMaxSize) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    if (value > most) fail_damaged(path_, "it claims that ", what, " is ", value);
    return static_cast<std::int64_t>(value);
  }

  std::string text() {
    const Bytes bytes = take(number("the length of a name"));
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  Bytes rest_;
  const Path& path_;
};

[[noreturn]] void fail_cut_off(const Path& path, std::uint64_t size, std::uint64_t expected) {
  fail(ErrorKind::Value, path.string(), " is cut off: it has ", size, " bytes of ", expected,
       "; copy it again, or save the graph again");
}

Header read_header(Bytes file, const Path& path) {
  Header header;
  std::copy_n(file.begin(), std::min(file.size(), sizeof header),
              reinterpret_cast<std::byte*>(&header));
  if (header.magic != kMagic) {
    fail(ErrorKind::Value, path.string(),
         " is not a stored graph; use tg.read for an edge list, Matrix Market or METIS");
  }
  if (file.size() < sizeof header) fail_cut_off(path, file.size(), sizeof header);
  if (header.version != kFormatVersion) {
    fail(ErrorKind::Value, path.string(), " has format version ", header.version,
         ", but this release reads version ", kFormatVersion, "; upgrade Tiga");
  }
  if (header.own_checksum != header.sum()) fail_damaged(path, "its header fails its checksum");
  if (header.directory_offset > kMaxSize || header.directory_bytes > kMaxDirectoryBytes) {
    fail_damaged(path, "it claims a directory of ", header.directory_bytes, " bytes at offset ",
                 header.directory_offset);
  }
  const std::uint64_t size = header.directory_offset + header.directory_bytes;
  if (file.size() < size) fail_cut_off(path, file.size(), size);
  if (file.size() > size) fail_damaged(path, "it has ", file.size(), " bytes instead of ", size);
  return header;
}

}  // namespace

std::int64_t Section::bytes() const {
  std::int64_t product = item_bytes;
  for (const std::int64_t size : shape) product *= size;
  return product;
}

std::int64_t Section::padded_bytes() const {
  return round_up(bytes() + kSectionPadding, kSectionAlignment);
}

std::int64_t Section::blocks() const { return ceil_div(padded_bytes(), kBlockBytes); }

std::int64_t Section::end() const {
  return offset + padded_bytes() + round_up(8 * blocks(), kSectionAlignment);
}

std::string Section::title() const { return cat(group, "[\"", name, "\"]"); }

Section index_section(Side rows, std::string_view name, std::int64_t size, DType dtype) {
  return {.group = std::string(group_of(rows)),
          .name = std::string(name),
          .dtype = dtype == DType::I32 ? "int32" : "int64",
          .item_bytes = size_of(dtype),
          .shape = {size}};
}

void write_directory(const Directory& directory, const File& file) {
  const std::string text = encode(directory);
  if (std::ssize(text) > kMaxDirectoryBytes) {
    fail(ErrorKind::Value, "the names and shapes of the fields take ", text.size(),
         " bytes, but a stored graph has room for ", kMaxDirectoryBytes, "; store fewer fields");
  }
  const Bytes bytes = std::as_bytes(std::span(text));
  const std::int64_t offset = directory.sections.back().end();
  Header header{.directory_offset = static_cast<std::uint64_t>(offset),
                .directory_bytes = bytes.size(),
                .directory_checksum = checksum(bytes, offset)};
  header.own_checksum = header.sum();
  file.write(offset, bytes);
  file.write(0, header.bytes());
}

Directory read_directory(Bytes file, const Path& path) {
  const Header header = read_header(file, path);
  const Bytes bytes = file.subspan(header.directory_offset);
  if (checksum(bytes, header.directory_offset) != header.directory_checksum) {
    fail_damaged(path, "its directory fails its checksum");
  }
  return Decoder(bytes, path).directory(static_cast<std::int64_t>(header.directory_offset));
}

}  // namespace tiga::io
