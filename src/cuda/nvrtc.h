// NVRTC, CUDA's run-time compiler. It needs no GPU and no driver.
#pragma once

#include <vector>

#include "cuda/library.h"

namespace tiga::cuda {

class Nvrtc {
 public:
  explicit Nvrtc(const std::string& path);

  struct Compiled {
    std::string cubin, ptx;
    /// Has the registers and spills of each kernel.
    std::string log;
  };
  /// An architecture is a compute capability times ten.
  [[nodiscard]] Compiled compile(const std::string& source, int architecture) const;

  [[nodiscard]] std::string version() const;
  /// The version and the options: all that shapes a cubin besides its source.
  [[nodiscard]] std::string identity(int architecture) const;
  [[nodiscard]] std::vector<int> architectures() const;

 private:
  using Program = void*;
  using SizeOf = int (*)(Program, std::size_t*);
  using TextOf = int (*)(Program, char*);

  void check(int result) const;
  std::string fetch(Program program, SizeOf size_of, TextOf text_of) const;

  Library library_;
  const char* (*error_string_)(int) = library_["nvrtcGetErrorString"];
  int (*version_)(int*, int*) = library_["nvrtcVersion"];
  int (*count_architectures_)(int*) = library_["nvrtcGetNumSupportedArchs"];
  int (*architectures_)(int*) = library_["nvrtcGetSupportedArchs"];
  int (*create_)(Program*, const char*, const char*, int, const char* const*,
                 const char* const*) = library_["nvrtcCreateProgram"];
  int (*destroy_)(Program*) = library_["nvrtcDestroyProgram"];
  int (*compile_)(Program, int, const char* const*) = library_["nvrtcCompileProgram"];
};

}  // namespace tiga::cuda
