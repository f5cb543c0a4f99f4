#include "graph/edge_items.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "support/resident.h"

namespace tiga {
namespace {

/// Items ahead to prefetch: within a window they are read at random.
constexpr std::int64_t kAhead = 24;

}  // namespace

void EdgePicker::choose(std::int64_t first, std::int64_t count) {
  first_ = first;
  count_ = count;
  ids_ = {};
}

void EdgePicker::choose(IndexSpan ids, std::int64_t widest) {
  ids_ = ids;
  count_ = ids.size();
  const std::int64_t items = window_ / std::max<std::int64_t>(widest, 1);
  bucket_bits_ = std::max(static_cast<int>(std::bit_width<std::uint64_t>(items)) - 1, 0);
  bucket_ends_.assign((edges_ >> bucket_bits_) + 1, 0);
  ids.visit([&, bits = bucket_bits_, count = count_](const auto* id) {
    for (std::int64_t i = 0; i < count; ++i) ++bucket_ends_[id[i] >> bits];
    std::exclusive_scan(bucket_ends_.begin(), bucket_ends_.end(), bucket_ends_.begin(),
                        std::int64_t{0});
    for (std::int64_t i = 0; i < count; ++i) order_[bucket_ends_[id[i] >> bits]++] = i;
  });
}

void EdgePicker::copy(const EdgeArray& from, std::byte* to) const {
  if (count_ == 0 || from.item_bytes == 0) return;
  ids_.empty() ? copy_run(from, to) : copy_by_id(from, to);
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

void EdgePicker::copy_by_id(const EdgeArray& from, std::byte* to) const {
  const auto copy_places = [&](std::int64_t first, std::int64_t end) {
    with_item_copy(from.item_bytes, [&](auto copy) {
      ids_.visit([=, order = order_.data()](const auto* id) {
        for (std::int64_t k = first; k < end; ++k) {
          __builtin_prefetch(from.data + (id[order[std::min(k + kAhead, end - 1)]] * from.stride));
          copy(to + (order[k] * from.item_bytes), from.data + (id[order[k]] * from.stride));
        }
      });
    });
  };
  // A narrow array takes several buckets in one window.
  const std::int64_t buckets = std::ssize(bucket_ends_);
  const std::int64_t step =
      std::max<std::int64_t>(window_ / std::max<std::int64_t>(from.stride, 1) >> bucket_bits_, 1);
  for (std::int64_t bucket = 0, done = 0; bucket < buckets; bucket += step) {
    const std::int64_t last = std::min(bucket + step, buckets);
    if (bucket_ends_[last - 1] == done) continue;
    copy_places(done, bucket_ends_[last - 1]);
    done = bucket_ends_[last - 1];
    release(from, bucket << bucket_bits_, last << bucket_bits_);
  }
}

void EdgePicker::release(const EdgeArray& array, std::int64_t first, std::int64_t end) const {
  const std::int64_t from = std::max<std::int64_t>((first * array.stride) - kFaultAround, 0);
  const std::int64_t to =
      std::min((end * array.stride) + kFaultAround, (edges_ - 1) * array.stride);
  if (from < to) release_file_pages({array.data + from, array.data + to});
}

}  // namespace tiga
