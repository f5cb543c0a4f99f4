// The functions of NVRTC that Tiga calls. They compile the same CUDA text with the host's compiler.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace emulator {
namespace {

namespace fs = std::filesystem;

constexpr std::array kArchitectures{75, 80, 90};
constexpr int kCompilationFailed = 6;
/// A load or store that is not aligned to its size traps, as on a GPU.
constexpr const char* kCompile =
    "c++ -std=c++17 -pipe -shared -fPIC -nostdlib -fno-exceptions -fno-asynchronous-unwind-tables "
    "-ffp-contract=off "
    "-fsanitize=alignment -fsanitize-undefined-trap-on-error -I '" EMULATOR_FOLDER
    "' module.cpp -o module.so -lm -lgcc 2> log";

struct Program {
  std::string source, image, log;
};

std::string contents(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
}

/// For each `__global__` function, one that takes its arguments as the driver has them.
std::string entries_of(const std::string& source) {
  std::string entries;
  for (auto at = source.find("__global__"); at != std::string::npos;
       at = source.find("__global__", at + 1)) {
    auto end = source.find('(', at);
    if (source[end - 1] == '_') end = source.find('(', end + 1);  // past the launch bounds
    const auto begin = source.find_last_of(" \n", end) + 1;
    const std::string name = source.substr(begin, end - begin);
    entries.append("extern \"C\" void emulate_")
        .append(name)
        .append("(void** a, emulator::Services* s) { call(")
        .append(name)
        .append(", a, s); }\n");
  }
  return entries;
}

int size_of(const std::string& text, std::size_t* size) {
  *size = text.size();
  return 0;
}

int copy(const std::string& text, char* to) {
  std::ranges::copy(text, to);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {
#pragma GCC visibility push(default)

const char* nvrtcGetErrorString(int /*result*/) { return "the host's compiler failed"; }

int nvrtcVersion(int* major, int* minor) {
  *major = *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = kArchitectures.size();
  return 0;
}

int nvrtcGetSupportedArchs(int* list) {
  std::ranges::copy(kArchitectures, list);
  return 0;
}

int nvrtcCreateProgram(void** program, const char* source, const char* /*name*/, int /*headers*/,
                       const char* const* /*contents*/, const char* const* /*names*/) {
  *program = new Program{source};
  return 0;
}

int nvrtcDestroyProgram(void** program) {
  delete static_cast<Program*>(*program);
  return 0;
}

int nvrtcCompileProgram(void* handle, int /*count*/, const char* const* /*options*/) {
  Program& program = *static_cast<Program*>(handle);
  std::string folder = fs::temp_directory_path() / "tiga-emulator-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return kCompilationFailed;
  std::ofstream(folder + "/module.cpp") << "#include \"before.cuh\"\n"
                                        << program.source << "#include \"after.cuh\"\n"
                                        << entries_of(program.source);
  // NOLINTNEXTLINE(bugprone-command-processor): a fixed command, in a fresh folder
  const int status = std::system(("cd '" + folder + "' && " + kCompile).c_str());
  program.log = contents(folder + "/log");
  const std::string library = contents(folder + "/module.so");
  const auto size = std::ssize(library);
  program.image = std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + library;
  fs::remove_all(folder);
  return status == 0 ? 0 : kCompilationFailed;
}

int nvrtcGetCUBINSize(void* program, std::size_t* size) {
  return size_of(static_cast<Program*>(program)->image, size);
}
int nvrtcGetCUBIN(void* program, char* to) {
  return copy(static_cast<Program*>(program)->image, to);
}
int nvrtcGetProgramLogSize(void* program, std::size_t* size) {
  return size_of(static_cast<Program*>(program)->log, size);
}
int nvrtcGetProgramLog(void* program, char* to) {
  return copy(static_cast<Program*>(program)->log, to);
}
/// There is no PTX, and the source stands for it.
int nvrtcGetPTXSize(void* program, std::size_t* size) {
  return size_of(static_cast<Program*>(program)->source, size);
}
int nvrtcGetPTX(void* program, char* to) {
  return copy(static_cast<Program*>(program)->source, to);
}

#pragma GCC visibility pop
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

}  // namespace emulator
