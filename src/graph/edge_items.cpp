#include "graph/edge_items.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "support/resident.h"

namespace tiga {
namespace {

/// Items ahead to prefetch: within a window they are read at random.
constexpr std::int64_t kAhead = 48;
/// Items in one task: some tens of microseconds of misses.
constexpr std::int64_t kGrain = 4096;

std::int64_t largest(std::span<const EdgeArray> arrays, std::int64_t EdgeArray::* member) {
  std::int64_t most = 1;
  for (const EdgeArray& array : arrays) most = std::max(most, array.*member);
  return most;
}

}  // namespace

EdgePicker::EdgePicker(std::span<const EdgeArray> arrays, std::int64_t edges, std::int64_t window,
                       std::int64_t most)
    : edges_(edges),
      window_(window),
      low_bits_(most + kAhead),
      items_(most, largest(arrays, &EdgeArray::item_bytes), "a page") {
  const auto items = static_cast<std::uint64_t>(window / largest(arrays, &EdgeArray::stride));
  bucket_bits_ = std::clamp(static_cast<int>(std::bit_width(items)) - 1, 0, 31);
}

std::int64_t EdgePicker::bytes_per_id(std::span<const EdgeArray> arrays) {
  return std::int64_t{sizeof(std::uint32_t)} + largest(arrays, &EdgeArray::item_bytes);
}

void EdgePicker::choose(std::int64_t first, std::int64_t count) {
  first_ = first;
  count_ = count;
  ids_ = {};
}

void EdgePicker::choose(IndexSpan ids) {
  ids_ = ids;
  count_ = ids.size();
  starts_.assign((edges_ >> bucket_bits_) + 2, 0);
  ids.visit([&, bits = bucket_bits_, count = count_](const auto* id) {
    for (std::int64_t i = 0; i < count; ++i) ++starts_[(id[i] >> bits) + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::vector<std::int64_t> next = starts_;
    for (std::int64_t i = 0; i < count; ++i)
      low_bits_[next[id[i] >> bits]++] = id[i] & ((1U << bits) - 1);
  });
}

void EdgePicker::copy(const EdgeArray& from, std::byte* to, const Workers& workers) const {
  if (count_ == 0 || from.item_bytes == 0) return;
  if (ids_.empty()) return copy_run(from, to);
  read_buckets(from, workers);
  deal_back(from.item_bytes, to);
}

void EdgePicker::copy_run(const EdgeArray& from, std::byte* to) const {
  const std::int64_t step =
      std::max<std::int64_t>(window_ / std::max(from.stride, from.item_bytes), 1);
  for (std::int64_t done = 0; done < count_; done += step) {
    const std::int64_t count = std::min(step, count_ - done);
    const std::byte* source = from.data + ((first_ + done) * from.stride);
    std::byte* target = to + (done * from.item_bytes);
    if (from.stride == from.item_bytes) {
      std::memcpy(target, source, count * from.item_bytes);
    } else {
      with_item_copy(from.item_bytes, [&](auto copy) {
        for (std::int64_t i = 0; i < count; ++i)
          copy(target + (i * from.item_bytes), source + (i * from.stride));
      });
    }
    release(from, first_ + done, first_ + done + count);
  }
}

void EdgePicker::read_buckets(const EdgeArray& from, const Workers& workers) const {
  std::int64_t held = 0;  // A narrow array takes several buckets in one window.
  for (std::int64_t bucket = 0; bucket + 1 < std::ssize(starts_); ++bucket) {
    const std::int64_t start = starts_[bucket];
    const std::int64_t end = starts_[bucket + 1];
    parallel_ranges(end - start, kGrain, workers, [&](std::int64_t first, std::int64_t last) {
      const std::byte* window = from.data + ((bucket << bucket_bits_) * from.stride);
      const std::uint32_t* low = low_bits_.data() + start;
      std::byte* items = items_.data() + (start * from.item_bytes);
      with_item_copy(from.item_bytes, [=](auto copy) {
        for (std::int64_t k = first; k < last; ++k) {
          __builtin_prefetch(window + (low[k + kAhead] * from.stride));
          copy(items + (k * from.item_bytes), window + (low[k] * from.stride));
        }
      });
    });
    if (end < count_ && ((bucket + 2 - held) << bucket_bits_) * from.stride <= window_) continue;
    if (starts_[held] < end) release(from, held << bucket_bits_, (bucket + 1) << bucket_bits_);
    held = bucket + 1;
  }
}

void EdgePicker::deal_back(std::int64_t item_bytes, std::byte* to) const {
  std::vector<std::int64_t> starts = starts_;
  with_item_copy(item_bytes, [&](auto copy) {
    ids_.visit([=, next = starts.data(), items = items_.data(), count = count_,
                bits = bucket_bits_](const auto* id) {
      for (std::int64_t i = 0; i < count; ++i)
        copy(to + (i * item_bytes), items + (next[id[i] >> bits]++ * item_bytes));
    });
  });
}

void EdgePicker::release(const EdgeArray& array, std::int64_t first, std::int64_t end) const {
  const std::int64_t from = std::max<std::int64_t>((first * array.stride) - kFaultAround, 0);
  const std::int64_t to =
      std::min((end * array.stride) + kFaultAround, (edges_ - 1) * array.stride);
  if (from < to) release_file_pages({array.data + from, array.data + to});
}

}  // namespace tiga
