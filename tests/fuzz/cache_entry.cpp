// An entry of the disk cache. The input is a capacity, a key, a value, and damage to the file that
// the cache writes for them. What it finds afterwards is run as code, so it must be that value or
// nothing.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <utility>

#include "cache/disk_cache.h"
#include "harness.h"

namespace tiga::fuzz {
namespace {

namespace fs = std::filesystem;

class Folder {
 public:
  Folder() { invariant(mkdtemp(name_.data()) != nullptr, "there is a temporary folder"); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(name_, ignored);
  }

  [[nodiscard]] fs::path path() const { return name_; }

  /// Empty if there is none.
  [[nodiscard]] fs::path entry() const {
    for (const fs::directory_entry& file : fs::directory_iterator(name_)) {
      if (file.path().extension() == ".tiga-kernel") return file.path();
    }
    return {};
  }

 private:
  std::string name_ = fs::temp_directory_path() / "tiga-XXXXXX";
};

std::string_view take_line(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return line;
}

/// 0 once the input has run out.
std::size_t take_byte(std::string_view& input) {
  return input.empty() ? 0 : static_cast<std::uint8_t>(std::exchange(input, input.substr(1))[0]);
}

/// Each change is a place, the number of bytes to remove there, and a line to put in.
std::string damaged(std::string bytes, std::string_view changes) {
  while (!changes.empty()) {
    const std::size_t at = take_byte(changes) % (bytes.size() + 1);
    const std::size_t removed = take_byte(changes);
    bytes.replace(at, removed, take_line(changes));
  }
  return bytes;
}

void damage_an_entry(std::string_view input) {
  static const Folder folder;
  const cache::DiskCache disk(folder.path(), 4 * take_byte(input));
  const std::string_view key = take_line(input);
  const std::string value(take_line(input));
  disk.store(key, value);
  const fs::path entry = folder.entry();
  if (entry.empty()) return;  // too large for this capacity
  std::string whole(fs::file_size(entry), '\0');
  std::ifstream(entry, std::ios::binary).read(whole.data(), std::ssize(whole));
  const std::string bytes = damaged(whole, input);
  std::fstream(entry, std::ios::binary | std::ios::in | std::ios::out) << bytes;
  fs::resize_file(entry, bytes.size());
  invariant(disk.find(key) == (bytes == whole ? std::optional(value) : std::nullopt),
            "an entry is found if and only if it is whole");
  fs::remove(entry);
}

}  // namespace
}  // namespace tiga::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tiga::fuzz::damage_an_entry({reinterpret_cast<const char*>(data), size});
  return 0;
}
