#include "cache/disk_cache.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <utility>
#include <vector>

#include "support/arithmetic.h"
#include "support/text.h"

namespace tiga::cache {
namespace {

namespace fs = std::filesystem;

/// An entry is: this line, the key's length and a newline, the key, the value, and a digest of all
/// that. One cut short by a crash fails its digest, so nothing need be synced.
constexpr std::string_view kMagic = "tiga kernel 1\n";
constexpr std::size_t kDigestLength = 16;
constexpr std::string_view kExtension = ".tiga-kernel";

/// The directory is scanned each time that one part in this many of its capacity has been written.
constexpr std::int64_t kScansPerFill = 8;
/// The tally file grows by one byte for this many that are stored.
constexpr std::int64_t kTallyUnit = 1024;

/// Neither follows a link nor waits for the other end of a pipe.
constexpr int kOpenFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

/// 64-bit FNV-1a, in hexadecimal.
std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return cat(std::hex, std::setw(kDigestLength), std::setfill('0'), hash);
}

std::string header(std::string_view key) { return cat(kMagic, key.size(), '\n', key); }

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (is_open()) close(descriptor_);
  }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }

  /// Nothing unless this is a regular file that only this user can write.
  [[nodiscard]] std::optional<std::int64_t> private_size() const {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
      return std::nullopt;
    }
    return status.st_size;
  }

  [[nodiscard]] bool read(std::string& bytes) const {
    return ::read(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes);
  }
  [[nodiscard]] bool write(std::string_view bytes) const {
    return ::write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes);
  }
  void touch() const { futimens(descriptor_, nullptr); }

 private:
  int descriptor_;
};

std::filesystem::path path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

/// Empty if there is none.
std::filesystem::path home_folder() {
  if (std::getenv("HOME") != nullptr) return path_in("HOME");
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : "";
}

}  // namespace

std::optional<std::filesystem::path> default_directory() {
  if (const std::string chosen = path_in("TIGA_CACHE_DIR"); !chosen.empty()) {
    const bool is_at_home = chosen == "~" || chosen.starts_with("~/");
    return std::filesystem::absolute(is_at_home ? home_folder().string() + chosen.substr(1)
                                                : chosen);
  }
  std::filesystem::path base = path_in("XDG_CACHE_HOME");
  if (base.empty()) base = home_folder() / ".cache";
  return base.is_absolute() ? std::optional(base / "tiga") : std::nullopt;
}

fs::path DiskCache::path_of(std::string_view key) const {
  // Users who share a directory cannot use each other's entries, so they do not share names.
  return directory_ / cat(digest(key), '-', geteuid(), kExtension);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  const File file(open(path_of(key).c_str(), O_RDONLY | kOpenFlags));
  const std::string start = header(key);
  const auto size = file.private_size();
  if (!size || *size > capacity_ || std::cmp_less(*size, start.size() + kDigestLength)) return {};
  std::string bytes(*size, '\0');
  if (!file.read(bytes) || !bytes.starts_with(start)) return {};
  const auto content = std::string_view(bytes).substr(0, bytes.size() - kDigestLength);
  if (!bytes.ends_with(digest(content))) return {};
  file.touch();
  return std::string(content.substr(start.size()));
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  std::string bytes = header(key).append(value);
  bytes += digest(bytes);
  std::error_code error;
  if (fs::create_directories(directory_, error)) {
    fs::permissions(directory_, fs::perms::owner_all, error);
  }
  const fs::path path = path_of(key);
  std::string temporary = path.string() + ".XXXXXX";
  const File file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file.is_open()) return;
  if (file.write(bytes) && rename(temporary.c_str(), path.c_str()) == 0) {
    account_for(std::ssize(bytes));
  } else {
    unlink(temporary.c_str());
  }
}

// The length of a file that all writers append to says how much was stored since the last scan,
// across processes and without a lock.
void DiskCache::account_for(std::int64_t bytes) const {
  const std::int64_t slack = capacity_ / kScansPerFill;
  const fs::path path = directory_ / cat("tiga-tally-", geteuid());
  const File tally(
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | kOpenFlags, S_IRUSR | S_IWUSR));
  const std::int64_t marks = ceil_div(bytes, kTallyUnit);
  const auto before = tally.private_size();
  if (before && *before + marks <= slack / kTallyUnit && tally.write(std::string(marks, '.')))
    return;
  unlink(path.c_str());
  trim_to(capacity_ - slack);
}

void DiskCache::trim_to(std::int64_t bytes) const {
  struct Entry {
    fs::file_time_type used;
    std::int64_t size;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(directory_, error), end; file != end; file.increment(error)) {
    // The second form is a temporary file, which a killed writer may have left behind.
    const fs::path& path = file->path();
    if (path.extension() != kExtension && path.stem().extension() != kExtension) continue;
    const auto size = static_cast<std::int64_t>(file->file_size(error));
    if (!error) entries.push_back({file->last_write_time(error), size, path});
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  for (const Entry& entry : entries) {
    bytes -= entry.size;
    if (bytes < 0) unlink(entry.path.c_str());
  }
}

}  // namespace tiga::cache
