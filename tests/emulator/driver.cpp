// The functions of libcuda that Tiga calls. Device memory is the CPU's, and a launch runs at once.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>

#include "grid.h"

namespace emulator {
namespace {

enum Result : std::uint16_t {
  Success = 0,
  InvalidValue = 1,
  InvalidContext = 201,
  NotFound = 500,
  LaunchFailed = 719
};

constexpr unsigned kDefaultSharedBytes = 48 << 10;

struct Card {
  Card() {
    pthread_atfork([] { get().mutex.lock(); }, [] { get().mutex.unlock(); },
                   [] { get().mutex.unlock(); });
  }
  static Card& get() {
    static Card card;
    return card;
  }

  std::mutex mutex;
  /// What tests may set and read.
  std::map<std::string, int, std::less<>> switches{
      {"architecture", 80}, {"backwards", 0}, {"capturing", 0},    {"launch_result", Success},
      {"launches", 0},      {"waits", 0},     {"bytes_to_host", 0}};
  std::map<void*, unsigned> shared_limits;
  std::string fault;
};

int& contexts() {
  thread_local int pushed = 0;
  return pushed;
}

/// Runs `call(card)` alone, if this thread has a context.
template <typename Call>
int in_context(const Call& call) {
  const std::scoped_lock lock(Card::get().mutex);
  return contexts() > 0 ? call(Card::get()) : InvalidContext;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {
#pragma GCC visibility push(default)

int* emulator_switch(const char* name) { return &Card::get().switches.at(name); }

int cuInit(unsigned /*flags*/) { return Success; }

int cuGetErrorString(int result, const char** text) {
  *text = result == LaunchFailed ? Card::get().fault.c_str() : "the emulator refused";
  return Success;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? Success : InvalidValue;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::strncpy(name, "Emulator", size);
  return Success;
}

int cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) {
  *bytes = std::size_t{8} << 30;
  return Success;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const int architecture = *emulator_switch("architecture");
  // With one multiprocessor, small graphs already give each team several works.
  const std::map<int, int> known{
      {16, 1}, {75, architecture / 10}, {76, architecture % 10}, {97, kMostSharedBytes}};
  *value = known.at(attribute);
  return Success;
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  *context = &Card::get();
  return Success;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) { return Success; }

int cuCtxPushCurrent_v2(void* /*context*/) {
  ++contexts();
  return Success;
}

int cuCtxPopCurrent_v2(void** /*context*/) { return contexts()-- > 0 ? Success : InvalidContext; }

/// The image is what nvrtc.cpp makes: a size, and a shared library of that size.
int cuModuleLoadData(void** module, const char* image) {
  return in_context([&](Card& /*card*/) {
    std::streamsize size = 0;
    std::memcpy(&size, image, sizeof(size));
    std::string path = std::filesystem::temp_directory_path() / "tiga-module-XXXXXX";
    close(mkstemp(path.data()));
    std::ofstream(path, std::ios::binary).write(image + sizeof(size), size);
    *module = dlopen(path.c_str(), RTLD_NOW);
    std::filesystem::remove(path);
    return *module != nullptr ? Success : InvalidValue;
  });
}

int cuModuleUnload(void* module) { return dlclose(module); }

int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = dlsym(module, (std::string("emulate_") + name).c_str());
  return in_context([&](Card& /*card*/) { return *function != nullptr ? Success : NotFound; });
}

int cuFuncSetAttribute(void* function, int attribute, int value) {
  return in_context([&](Card& card) {
    card.shared_limits[function] = value;
    return attribute == 8 && std::cmp_less_equal(value, kMostSharedBytes) ? Success : InvalidValue;
  });
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void* /*function*/, int /*threads*/,
                                                std::size_t /*shared_bytes*/) {
  *blocks = 2;
  return Success;
}

int cuLaunchKernel(void* function, unsigned blocks, unsigned /*blocks_y*/, unsigned /*blocks_z*/,
                   unsigned threads, unsigned /*threads_y*/, unsigned /*threads_z*/,
                   unsigned shared_bytes, void* /*stream*/, void** arguments, void** /*extra*/) {
  return in_context([&](Card& card) -> int {
    const unsigned limit =
        card.shared_limits.try_emplace(function, kDefaultSharedBytes).first->second;
    if (blocks == 0 || threads > kMostThreads || shared_bytes > limit) return InvalidValue;
    if (card.switches["launch_result"] != Success) return card.switches["launch_result"];
    ++card.switches["launches"];
    card.fault = run({reinterpret_cast<Kernel>(function), arguments, blocks, threads, shared_bytes,
                      card.switches["backwards"] != 0});
    return card.fault.empty() ? Success : LaunchFailed;
  });
}

int cuMemsetD8Async(void* data, unsigned char byte, std::size_t bytes, void* /*stream*/) {
  return in_context([&](Card& /*card*/) {
    std::memset(data, byte, bytes);
    return Success;
  });
}

int cuMemcpyAsync(void* to, const void* from, std::size_t bytes, void* /*stream*/) {
  return in_context([&](Card& /*card*/) {
    std::memcpy(to, from, bytes);
    return Success;
  });
}

int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes, void* /*stream*/) {
  return in_context([&](Card& card) {
    card.switches["bytes_to_host"] += static_cast<int>(bytes);
    std::memcpy(to, from, bytes);
    return Success;
  });
}

int cuStreamSynchronize(void* /*stream*/) {
  return in_context([](Card& card) {
    ++card.switches["waits"];
    return card.switches["capturing"] == 0 ? Success : InvalidValue;
  });
}

int cuStreamIsCapturing(void* /*stream*/, int* status) {
  *status = *emulator_switch("capturing");
  return Success;
}

#pragma GCC visibility pop
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

}  // namespace emulator
