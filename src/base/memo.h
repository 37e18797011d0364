#pragma once

#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace headroom {

// A thread-safe LRU cache for the results of slow work. It caches exceptions too.
template <class Value>
class Memo {
 public:
  // The cache starts with room for `capacity` results. Each request for an evicted key adds room
  // for one more, up to `most`. So sequential access needs little memory, and random access repeats
  // little work.
  Memo(size_t capacity, size_t most) : capacity_(capacity), most_(most) {}

  // Of the threads that want the same key, one calls `make` and the others wait.
  std::shared_ptr<const Value> get(const std::string& key, const std::function<Value()>& make) {
    const std::shared_ptr<Slot> slot = slot_for(key);
    const std::lock_guard lock(slot->mutex);
    try {
      if (!slot->value && !slot->failure) slot->value = std::make_shared<Value>(make());
    } catch (...) {
      slot->failure = std::current_exception();
    }
    if (slot->failure) std::rethrow_exception(slot->failure);
    return slot->value;
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const Value> value;
    std::exception_ptr failure;
  };
  using Slots = std::list<std::pair<std::string, std::shared_ptr<Slot>>>;

  std::shared_ptr<Slot> slot_for(const std::string& key) {
    const std::lock_guard lock(mutex_);
    if (const auto known = by_key_.find(key); known != by_key_.end()) {
      newest_first_.splice(newest_first_.begin(), newest_first_, known->second);
    } else {
      if (dropped_.erase(std::hash<std::string>()(key)) > 0 && capacity_ < most_) ++capacity_;
      if (newest_first_.size() == capacity_) {
        if (dropped_.size() > 16 * most_) dropped_.clear();
        dropped_.insert(std::hash<std::string>()(newest_first_.back().first));
        by_key_.erase(newest_first_.back().first);
        newest_first_.pop_back();
      }
      newest_first_.emplace_front(key, std::make_shared<Slot>());
      by_key_[key] = newest_first_.begin();
    }
    return newest_first_.front().second;
  }

  size_t capacity_;
  const size_t most_;
  std::unordered_set<size_t> dropped_;
  std::mutex mutex_;
  Slots newest_first_;
  std::unordered_map<std::string, typename Slots::iterator> by_key_;
};

}  // namespace headroom
