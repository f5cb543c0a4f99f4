#include "io/mapped_file.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/resident.h"

namespace tiga::io {

MappedFile::MappedFile(Path path) : path_(std::move(path)) {
  const File file = File::open(path_);
  size_ = file.size();
  if (size_ > 0) {
    bytes_ = file.map();
    copy_ = file.map_copy();
  }
  directory_ = read_directory(Bytes(bytes_.get(), size_), path_);
}

const Section* MappedFile::find(std::string_view group, std::string_view name) const {
  const auto found = std::ranges::find_if(directory_.sections, [&](const Section& section) {
    return section.group == group && section.name == name;
  });
  return found == directory_.sections.end() ? nullptr : &*found;
}

Bytes MappedFile::contents(const Section& section) const {
  return Bytes(bytes_.get() + section.offset, section.padded_bytes());
}

std::shared_ptr<std::byte> MappedFile::writable(const Section& section) const {
  return {copy_, copy_.get() + section.offset};
}

void MappedFile::check_block(const Section& section, std::int64_t block) const {
  const Bytes all = contents(section);
  const std::int64_t first = block * kBlockBytes;
  const Bytes bytes = all.subspan(first, std::min(kBlockBytes, std::ssize(all) - first));
  std::uint64_t expected = 0;
  std::memcpy(&expected, all.data() + all.size() + block * sizeof expected, sizeof expected);
  if (checksum(bytes, section.offset + first) != expected) {
    fail_damaged(path_, section.title(), " fails its checksum in the bytes from offset ",
                 section.offset + first);
  }
}

void MappedFile::check(const Section& section, const Workers& workers) const {
  constexpr std::int64_t kTaskBlocks = 8 * kFaultAround / kBlockBytes;
  parallel_ranges(section.blocks(), kTaskBlocks, workers,
                  [&](std::int64_t first, std::int64_t end) {
                    for (std::int64_t block = first; block < end; ++block)
                      check_block(section, block);
                    release(section, first * kBlockBytes, end * kBlockBytes);
                  });
}

void MappedFile::release(const Section& section, std::int64_t first, std::int64_t end) const {
  if (first >= end) return;
  // Reading this range mapped pages before it, which an earlier release may have been meant for.
  const std::int64_t from = std::max<std::int64_t>(section.offset + first - kFaultAround, 0);
  const std::int64_t to = std::min(section.offset + end, size_);
  release_pages(Bytes(bytes_.get() + from, to - from));
}

}  // namespace tiga::io
