#include "support/error.h"

namespace tiga {

void bug(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  throw InternalError(
      cat("internal error in Tiga: ", what, " (", file, ":", where.line(), "); please report it"));
}

}  // namespace tiga
