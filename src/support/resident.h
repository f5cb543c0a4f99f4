// Giving back the memory that reading a mapped file has made resident.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tiga {

/// A page fault also maps the cached pages around it, at most those of one page table.
inline constexpr std::int64_t kFaultAround = std::int64_t{2} << 20;

/// Unmaps those pages of `bytes` that a file backs, which come back from it when they are read.
/// Other pages stay, and with them whatever was written to a private mapping.
void release_file_pages(std::span<const std::byte> bytes);

}  // namespace tiga
