#include "support/memory.h"

#include <gmock/gmock.h>

#include "support/error.h"

namespace tiga {
namespace {

TEST(Memory, FormatsSizes) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(1023), "1023 B");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
  EXPECT_EQ(format_bytes(8e12), "7.3 TiB");
}

TEST(Memory, TheLimitIsPhysicalMemory) {
  EXPECT_TRUE(fits_in_memory(physical_memory(), 1));
  EXPECT_FALSE(fits_in_memory(physical_memory() + 1, 1));
}

TEST(Memory, ASizeThatOverflowsIsRefusedWithItsTrueValue) {
  EXPECT_THAT([] { require_memory(std::int64_t{1} << 62, 8, "the result"); },
              testing::ThrowsMessage<Error>(testing::StartsWith("the result needs 32.0 EiB, but")));
}

}  // namespace
}  // namespace tiga
