#include "cuda/nvrtc.h"

#include <algorithm>
#include <memory>

#include "support/error.h"

namespace tiga::cuda {
namespace {

std::vector<std::string> options_for(int architecture) {
  // Kernels spell out their FMAs, so that a * a - b * b is exactly 0 for equal values.
  return {cat("--gpu-architecture=sm_", architecture), "--std=c++17", "--fmad=false",
          "--ptxas-options=-v"};
}

}  // namespace

Nvrtc::Nvrtc(const std::string& path)
    : library_(
          path, "NVRTC, CUDA's run-time compiler,",
          "PyTorch's CUDA wheels bring it, and otherwise `pip install nvidia-cuda-nvrtc` does, "
          "with its folder in LD_LIBRARY_PATH") {}

void Nvrtc::check(int result) const {
  if (result != 0) fail(ErrorKind::Device, "NVRTC failed: ", error_string_(result));
}

std::string Nvrtc::fetch(Program program, SizeOf size_of, TextOf text_of) const {
  std::size_t size = 0;
  check(size_of(program, &size));
  std::string bytes(size, '\0');
  check(text_of(program, bytes.data()));
  return bytes;
}

Nvrtc::Compiled Nvrtc::compile(const std::string& source, int architecture) const {
  Program program = nullptr;
  check(create_(&program, source.c_str(), "tiga.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Program, decltype(destroy_)> owner(&program, destroy_);
  const auto text = [&](const char* size_of, const char* text_of) {
    const std::string terminated = fetch(program, library_[size_of], library_[text_of]);
    return terminated.substr(0, terminated.find('\0'));
  };

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> pointers(options.size());
  std::ranges::transform(options, pointers.begin(), &std::string::c_str);
  const int result = compile_(program, static_cast<int>(pointers.size()), pointers.data());
  std::string log = text("nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
  if (result != 0)
    fail(ErrorKind::Device, "NVRTC ", version(),
         " could not compile a kernel: ", error_string_(result), '\n', log);
  return {fetch(program, library_["nvrtcGetCUBINSize"], library_["nvrtcGetCUBIN"]),
          text("nvrtcGetPTXSize", "nvrtcGetPTX"), std::move(log)};
}

std::string Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  check(version_(&major, &minor));
  return cat(major, '.', minor);
}

std::string Nvrtc::identity(int architecture) const {
  return cat("NVRTC ", version(), ' ', join(options_for(architecture), " "));
}

std::vector<int> Nvrtc::architectures() const {
  int count = 0;
  check(count_architectures_(&count));
  std::vector<int> list(count);
  check(architectures_(list.data()));
  return list;
}

}  // namespace tiga::cuda
