#include "io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

#include "support/error.h"

namespace tiga::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const Path& path, int code = errno) {
  throw fs::filesystem_error("cannot use", path, {code, std::generic_category()});
}

Path temporary_name(const Path& beside) {
  std::random_device random;
  return beside.parent_path() / cat(".tiga-", std::hex, random(), random(), ".part");
}

/// A new file in the folder of `beside`. Only where the file system has no nameless files, as NFS
/// has none, does it get a `name`.
int create(const Path& beside, Path& name) {
  constexpr int kFlags = O_RDWR | O_CLOEXEC;
  constexpr mode_t kMode = 0666;
  const int nameless = ::open(beside.parent_path().c_str(), kFlags | O_TMPFILE, kMode);
  if (nameless >= 0 || (errno != EOPNOTSUPP && errno != EISDIR)) return nameless;
  name = temporary_name(beside);
  return ::open(name.c_str(), kFlags | O_CREAT | O_EXCL, kMode);
}

void require_regular(const Path& path, mode_t mode) {
  if (S_ISDIR(mode)) refuse(path, EISDIR);
  if (!S_ISREG(mode)) {
    fail(ErrorKind::Value, path.string(), " is a pipe or a device; pass the path of a file");
  }
}

Path resolve_target(const Path& path, bool overwrite) {
  if (path.empty()) refuse(path, ENOENT);
  struct stat status{};
  if (!overwrite && lstat(path.c_str(), &status) == 0) refuse(path, EEXIST);
  if (stat(path.c_str(), &status) == 0) require_regular(path, status.st_mode);
  if (!path.has_filename()) refuse(path, EISDIR);
  return fs::weakly_canonical(fs::absolute(path));
}

bool rename_unless_taken(const Path& from, const Path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // NFS lacks the flag, but has links.
  return errno == EINVAL && link(from.c_str(), to.c_str()) == 0 && unlink(from.c_str()) == 0;
}

}  // namespace

File::File(int descriptor, Path path) : descriptor_(descriptor), path_(std::move(path)) {
  if (descriptor_ < 0) refuse(path_);
}

File::~File() { close(descriptor_); }

File File::open(const Path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) require_regular(path, status.st_mode);
  return {::open(path.c_str(), O_RDONLY | O_CLOEXEC), path};
}

File File::scratch_beside(const Path& path) {
  Path name;
  const int descriptor = create(fs::weakly_canonical(fs::absolute(path)), name);
  if (descriptor >= 0 && !name.empty()) unlink(name.c_str());
  return {descriptor, path};
}

std::int64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) refuse(path_);
  return status.st_size;
}

void File::read(std::int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) refuse(path_, count == 0 ? EIO : errno);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::write(std::int64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse(path_);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void File::start_sync() const { sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE); }

std::shared_ptr<std::byte> File::map_with(int protection, int flags) const {
  const std::int64_t bytes = size();
  void* memory = mmap(nullptr, bytes, protection, flags, descriptor_, 0);
  if (memory == MAP_FAILED) refuse(path_);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
}

std::shared_ptr<const std::byte> File::map() const { return map_with(PROT_READ, MAP_SHARED); }

// With a reserve, Linux refuses to map a file that is larger than memory.
std::shared_ptr<std::byte> File::map_copy() const {
  return map_with(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE);
}

void release_pages(Bytes bytes) {
  if (bytes.empty()) return;
  const auto start = std::bit_cast<std::uintptr_t>(bytes.data());
  const std::uintptr_t lead = start % sysconf(_SC_PAGESIZE);
  madvise(std::bit_cast<void*>(start - lead), lead + bytes.size(), MADV_DONTNEED);
}

Draft::Draft(const Path& path, bool overwrite)
    : overwrite_(overwrite),
      target_(resolve_target(path, overwrite)),
      file_(create(target_, temporary_), path) {}

Draft::~Draft() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void Draft::commit() {
  const int descriptor = file_.descriptor_;
  struct stat old{};
  if (stat(target_.c_str(), &old) == 0) fchmod(descriptor, old.st_mode & ACCESSPERMS);
  if (fsync(descriptor) != 0) refuse(file_.path_);
  if (temporary_.empty()) {
    const Path name = temporary_name(target_);
    const std::string self = cat("/proc/self/fd/", descriptor);
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      refuse(file_.path_);
    }
    temporary_ = name;
  }
  const bool renamed = overwrite_ ? rename(temporary_.c_str(), target_.c_str()) == 0
                                  : rename_unless_taken(temporary_, target_);
  if (!renamed) refuse(file_.path_);
  temporary_.clear();
  // The new name lasts through a power cut once its folder is synced, where that can be done.
  const int folder = ::open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

}  // namespace tiga::io
