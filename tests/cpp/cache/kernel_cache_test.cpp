#include "cache/kernel_cache.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <thread>

#include "support/error.h"

namespace tiga::cache {
namespace {

namespace fs = std::filesystem;
using Counters = KernelCache::Counters;

constexpr Counters kCompiled{.compiles = 1};
constexpr Counters kFoundOnDisk{.disk_hits = 1};

/// Its entry points at the object that was loaded.
class FakeCode final : public Code {
 public:
  explicit FakeCode(std::string object)
      : object_(std::make_unique<std::string>(std::move(object))) {}
  [[nodiscard]] void* entry(const char* /*symbol*/) const override { return object_.get(); }

 private:
  std::unique_ptr<std::string> object_;
};

class FakeToolchain final : public Toolchain {
 public:
  explicit FakeToolchain(std::string identity = "v1") : identity_(std::move(identity)) {}
  [[nodiscard]] std::string identity() const override { return identity_; }

  [[nodiscard]] std::string assembly(const std::string& source) const override { return source; }
  [[nodiscard]] std::string compile(const std::string& source) const override {
    if (on_compile) on_compile(source);
    return identity_ + '\0' + source;
  }
  [[nodiscard]] std::shared_ptr<const Code> load(const std::string& object) const override {
    return std::make_shared<FakeCode>(object);
  }

  std::function<void(const std::string&)> on_compile;

 private:
  std::string identity_;
};

void expect_right_code(KernelCache& cache, const std::string& source) {
  EXPECT_EQ(*static_cast<std::string*>(cache.get(source)->entry("")),
            cache.toolchain().identity() + '\0' + source);
}

class KernelCacheTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "tiga-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root = name;
    directory = root / "new" / "cache";
  }
  void TearDown() override { fs::remove_all(root); }

  /// How a new process would come by the code for `source`.
  Counters serve(const std::string& source, const std::string& identity = "v1") {
    KernelCache cache(std::make_shared<FakeToolchain>(identity), directory);
    expect_right_code(cache, source);
    return cache.counters();
  }

  [[nodiscard]] std::vector<fs::path> entries() const {
    std::vector<fs::path> paths;
    for (const fs::directory_entry& file : fs::directory_iterator(directory)) {
      if (file.path().extension() == ".tiga-kernel") paths.push_back(file);
    }
    return paths;
  }

  fs::path root;
  fs::path directory;
};

TEST_F(KernelCacheTest, KeepsCodeInMemory) {
  KernelCache cache(std::make_shared<FakeToolchain>(), std::nullopt);
  constexpr int kKernels = 3000;
  for (int i = 0; i < 2 * kKernels; ++i) expect_right_code(cache, cat(i % kKernels));
  EXPECT_EQ(cache.counters(), (Counters{.memory_hits = kKernels, .compiles = kKernels}));
}

TEST_F(KernelCacheTest, KeysTheDiskOnSourceAndToolchain) {
  EXPECT_EQ(serve("a"), kCompiled);
  EXPECT_EQ(serve("b"), kCompiled);
  EXPECT_EQ(serve("a", "v2"), kCompiled);
  EXPECT_EQ(serve("a"), kFoundOnDisk);
}

TEST_F(KernelCacheTest, ReplacesAnEntryThatIsDamagedOrCutAnywhere) {
  serve("a");
  const fs::path entry = entries().at(0);
  const auto size = static_cast<std::int64_t>(fs::file_size(entry));
  for (std::int64_t position = 0; position < size; ++position) {
    std::fstream(entry).seekp(position).put('~');
    EXPECT_EQ(serve("a"), kCompiled);
    fs::resize_file(entry, position);
    EXPECT_EQ(serve("a"), kCompiled);
  }
  EXPECT_EQ(serve("a"), kFoundOnDisk);
}

TEST_F(KernelCacheTest, IgnoresAnotherKeysEntryUnderTheSameName) {
  serve("a");
  const fs::path name_of_a = entries().at(0);
  fs::remove(name_of_a);
  serve("b");
  fs::rename(entries().at(0), name_of_a);
  EXPECT_EQ(serve("a"), kCompiled);
}

TEST_F(KernelCacheTest, WritesAndTrustsOnlyPrivateFiles) {
  serve("a");
  const fs::path entry = entries().at(0);
  EXPECT_EQ(fs::status(directory).permissions(), fs::perms::owner_all);
  EXPECT_EQ(fs::status(entry).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(entry, fs::perms::others_write, fs::perm_options::add);
  EXPECT_EQ(serve("a"), kCompiled);
}

TEST_F(KernelCacheTest, SurvivesWhateverStandsInAnEntrysPlace) {
  serve("a");
  const fs::path entry = entries().at(0);
  fs::remove(entry);
  ASSERT_EQ(mkfifo(entry.c_str(), S_IRWXU), 0);
  EXPECT_EQ(serve("a"), kCompiled);
  fs::remove(entry);
  fs::create_directory(entry);
  EXPECT_EQ(serve("a"), kCompiled);
}

TEST_F(KernelCacheTest, WorksWithADirectoryThatIsReadOnlyOrCannotExist) {
  serve("a");
  fs::permissions(directory, fs::perms::owner_write, fs::perm_options::remove);
  EXPECT_EQ(serve("a"), kFoundOnDisk);
  EXPECT_EQ(serve("b"), kCompiled);
  fs::permissions(directory, fs::perms::owner_all);
  directory = entries().at(0) / "under-a-file";
  EXPECT_EQ(serve("a"), kCompiled);
  EXPECT_EQ(serve("a"), kCompiled);
}

TEST_F(KernelCacheTest, HoldsNoLockWhileCompilingAndForgetsAFailure) {
  const auto toolchain = std::make_shared<FakeToolchain>();
  KernelCache cache(toolchain, directory);
  toolchain->on_compile = [&](const std::string& source) {
    if (source != "outer") return;
    std::jthread([&] { expect_right_code(cache, "inner"); }).join();
    bug("no luck");
  };
  EXPECT_THAT([&] { cache.get("outer"); },
              ::testing::ThrowsMessage<InternalError>(::testing::HasSubstr("no luck")));
  toolchain->on_compile = nullptr;
  expect_right_code(cache, "outer");
  EXPECT_EQ(cache.counters(), Counters{.compiles = 2});
}

TEST_F(KernelCacheTest, IsSharedByThreadsAndByCaches) {
  KernelCache shared(std::make_shared<FakeToolchain>(), directory);
  std::array<std::vector<std::shared_ptr<const Code>>, 4> seen;
  std::vector<std::jthread> threads;
  threads.reserve(seen.size());
  for (auto& codes : seen) {
    threads.emplace_back([&] {
      for (int i = 0; i < 100; ++i) {
        codes.push_back(shared.get(cat(i)));
        serve(cat(i + 1));
      }
    });
  }
  threads.clear();
  EXPECT_THAT(seen, ::testing::Each(seen[0]));
  EXPECT_EQ(entries().size(), 101);
}

TEST_F(KernelCacheTest, DropsTheLongestUnusedEntriesToStayWithinItsSize) {
  constexpr std::int64_t kCapacity = 200'000;
  fs::create_directories(directory);
  std::ofstream(directory / "notes.txt") << "not the cache's";
  for (int i = 0; i < 150; ++i) {
    const DiskCache disk(directory, kCapacity);
    disk.store(cat(i), std::string(5000, 'x'));
    ASSERT_TRUE(disk.find("0"));
    std::uintmax_t total = 0;
    for (const fs::path& entry : entries()) {
      total += fs::file_size(entry);
      fs::last_write_time(entry, fs::last_write_time(entry) - std::chrono::minutes(1));
    }
    ASSERT_LE(total, kCapacity);
  }
  EXPECT_TRUE(DiskCache(directory).find("130"));
  EXPECT_FALSE(DiskCache(directory).find("1"));
  EXPECT_TRUE(fs::exists(directory / "notes.txt"));
}

}  // namespace
}  // namespace tiga::cache
