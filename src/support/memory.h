// Refusing absurd sizes. Linux grants more memory than it has and kills the process that then
// touches it, so a failed allocation cannot be relied on to report a mistyped size.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tiga {

/// The machine's physical memory, in bytes.
std::int64_t physical_memory();

/// A size for people: "512 B", "7.3 TiB".
std::string format_bytes(double bytes);

/// Whether `count` items fit in physical memory. Safe from overflow, and cheap enough for any call.
bool fits_in_memory(std::int64_t count, std::int64_t item_bytes);

/// Fails with ErrorKind::Memory, naming `what` and both sizes, unless `count` items fit.
void require_memory(std::int64_t count, std::int64_t item_bytes, std::string_view what,
                    std::string_view remedy = "use a smaller size");

/// A cache line, and the widest vector.
inline constexpr std::int64_t kArrayAlignment = 64;

/// Uninitialised and aligned, and on huge pages if it is large. The size is not checked.
std::shared_ptr<void> allocate_array(std::int64_t bytes);

}  // namespace tiga
