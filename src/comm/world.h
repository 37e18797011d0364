#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include <cstdint>
#include <memory>
#include "base/error.h"

namespace headroom::comm {

// An error that every rank throws, so that one rank can report it and all can exit cleanly.
class SharedError : public Error {
 public:
  using Error::Error;
};

// The ranks of a job, and small exchanges between them. Only the main thread may use it.
// A process that no launcher started is a world of one, and never touches MPI.
class World {
 public:
  World() = default;
  // Refuses tasks that a launcher has started in such a way that they cannot find each other.
  static World join();
  // Waits for all ranks.
  void leave() const;
  // Runs `work`. An error that only this rank knows of is logged and aborts all ranks at once,
  // since the others may be waiting in a collective. The GPU may be waiting in one too, so call
  // this while the GPU's memory is still held: freeing it would block.
  void abort_on_own_error(const std::function<void()>& work) const;

  // Runs `work` on the first `count` ranks, as a world of their own, while the others sleep.
  void on_first(int count, const std::function<void(const World&)>& work) const;

  // Collective. The ranks that give the same `colour`, in the order of their `key`. The others do
  // not hear of an error in such a part, so its together() throws no SharedError.
  World split(int colour, int key) const;
  // Collective. All the ranks, renumbered so that those of a host are consecutive. Rank 0 stays so.
  World by_host() const;
  // This rank alone, as such a part.
  static World only_self() {
    World part;
    part.is_part_ = true;
    return part;
  }
  bool is_part() const { return is_part_; }

  // The communicator's Fortran handle, which is an int, so that this header needs no mpi.h.
  int communicator() const { return communicator_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  // The rank and the size among the ranks on this host.
  int local_rank() const { return local_rank_; }
  int local_size() const { return local_size_; }

  // The largest of the ranks' values.
  int64_t largest(int64_t value) const;
  bool any(bool value) const { return largest(value ? 1 : 0) != 0; }
  // The lowest rank that gives true, or size() if none does.
  int first_with(bool value) const {
    return size_ - static_cast<int>(largest(value ? size_ - rank_ : 0));
  }
  // Modulo 2^64.
  uint64_t sum(uint64_t value) const;

  // Gives rank 0 everyone's value, by rank. The others get none.
  template <class Value>
  std::vector<Value> collect(const Value& value) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    std::vector<Value> all(leads() ? size_ : 0);
    collect_bytes(&value, sizeof value, all.data());
    return all;
  }
  std::vector<std::string> collect(const std::string& text) const;
  // Gives rank 0 everyone's values, end to end.
  template <class Value>
  std::vector<Value> concatenate(const std::vector<Value>& values) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    std::vector<Value> all;
    for (const std::string& bytes : collect(std::string(
             reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)))) {
      const size_t before = all.size();
      all.resize(before + bytes.size() / sizeof(Value));
      bytes.copy(reinterpret_cast<char*>(all.data() + before), bytes.size());
    }
    return all;
  }

  // Gives every rank everyone's value. That traffic grows with the square of the ranks, so it is
  // not for anything that a run repeats.
  template <class Value>
  std::vector<Value> gather(const Value& value) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    std::vector<Value> all(size_);
    gather_bytes(&value, sizeof value, all.data());
    return all;
  }
  std::vector<std::string> gather(const std::string& text) const;

  // Sends each rank its own parcel, and returns those that have come, by sender.
  std::vector<std::string> exchange(std::vector<std::string> parcels) const;

  // Everyone ends up with the values of rank `from`.
  template <class Value>
  void broadcast(Value& value, int from = 0) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    broadcast_bytes(&value, sizeof value, from);
  }
  template <class Value>
  void broadcast(std::vector<Value>& values, int from = 0) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    size_t count = values.size();
    broadcast(count, from);
    values.resize(count);
    broadcast_bytes(values.data(), count * sizeof(Value), from);
  }
  void broadcast(std::string& text, int from = 0) const;

  // Runs `work`, which must not communicate, and waits for all ranks. If it throws on any rank,
  // every rank throws the error of the lowest failed rank, as a SharedError.
  void together(const std::function<void()>& work) const;
  // Like together(), but only rank 0 runs `work`.
  void on_leader(const std::function<void()>& work) const {
    together([&] {
      if (leads()) work();
    });
  }
  // Like together(), for work that may take one rank far longer than another. The ranks stay in
  // touch meanwhile, so that a watchdog can tell a long wait from a rank that has stopped. `work`
  // may run on another thread.
  void patiently(const std::function<void()>& work) const;
  // The same for work that must stay on this thread, as that of a device must. It has to give
  // heartbeats, during which the ranks get in touch.
  void apart(const std::function<void()>& work) const;

 private:
  void gather_bytes(const void* mine, int bytes, void* all) const;
  void collect_bytes(const void* mine, int bytes, void* all) const;
  void broadcast_bytes(void* data, size_t bytes, int from) const;

  bool uses_mpi_ = false, is_part_ = false;
  int communicator_ = 0;
  std::shared_ptr<const void> owner_;  // Frees a communicator that split() has made.
  int first_on_host_ = 0;              // The lowest rank there.
  int rank_ = 0, size_ = 1, local_rank_ = 0, local_size_ = 1;
};

}  // namespace headroom::comm
