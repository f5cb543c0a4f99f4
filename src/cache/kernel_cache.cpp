#include "cache/kernel_cache.h"

#include <utility>

namespace tiga::cache {

struct KernelCache::Entry {
  std::string source;
  std::shared_ptr<const Code> code;
  const Entry* next;

  static const Entry* find(const Entry* entry, const std::string& source) {
    while (entry != nullptr && entry->source != source) entry = entry->next;
    return entry;
  }
};

KernelCache::KernelCache(std::shared_ptr<Toolchain> toolchain,
                         std::optional<std::filesystem::path> directory)
    : toolchain_(std::move(toolchain)) {
  if (directory) disk_.emplace(std::move(*directory));
}

KernelCache::~KernelCache() {
  for (const Entry* entry : buckets_) {
    while (entry != nullptr) delete std::exchange(entry, entry->next);
  }
}

std::shared_ptr<const Code> KernelCache::get(const std::string& source) {
  std::atomic<const Entry*>& bucket = buckets_.at(std::hash<std::string>{}(source) % kBuckets);
  const Entry* head = bucket;
  if (const Entry* known = Entry::find(head, source)) {
    ++memory_hits_;
    return known->code;
  }
  auto entry = std::make_unique<Entry>(Entry{source, load(source), head});
  while (!bucket.compare_exchange_strong(entry->next, entry.get())) {
    if (const Entry* rival = Entry::find(entry->next, source)) return rival->code;
  }
  return entry.release()->code;
}

std::shared_ptr<const Code> KernelCache::load(const std::string& source) {
  const std::string key = toolchain_->identity() + '\0' + source;
  const std::optional<std::string> kept = disk_ ? disk_->find(key) : std::nullopt;
  const std::string object = kept ? *kept : toolchain_->compile(source);
  std::shared_ptr<const Code> code = toolchain_->load(object);
  if (disk_ && !kept) disk_->store(key, object);
  ++(kept ? disk_hits_ : compiles_);
  return code;
}

}  // namespace tiga::cache
