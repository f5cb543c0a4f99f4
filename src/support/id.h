// Ids that cannot be mixed up with each other or with counts.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace tiga {

/// A position in a table that `Tag` names. A default-constructed id refers to nothing.
template <typename Tag>
class Id {
 public:
  constexpr Id() = default;
  constexpr explicit Id(std::size_t index) : index_(static_cast<std::uint32_t>(index)) {}

  [[nodiscard]] constexpr std::size_t index() const { return index_; }
  constexpr explicit operator bool() const { return index_ != kNone; }
  constexpr auto operator<=>(const Id&) const = default;

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX;
  std::uint32_t index_ = kNone;
};

}  // namespace tiga
