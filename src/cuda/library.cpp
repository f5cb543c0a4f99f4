#include "cuda/library.h"

#include <dlfcn.h>

#include "support/error.h"

namespace tiga::cuda {

Library::Library(const std::string& path, std::string what, std::string_view remedy)
    : what_(std::move(what)), handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_NODELETE)) {
  if (handle_ == nullptr)
    fail(ErrorKind::Device, what_, " cannot be loaded (", dlerror(), "); ", remedy);
}

Library::Symbol Library::operator[](const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    fail(ErrorKind::Device, what_, " has no function ", name,
         "; install that of CUDA 12.1 or later");
  return {address};
}

}  // namespace tiga::cuda
