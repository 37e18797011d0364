#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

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

  // The communicator's Fortran handle, which is an int, so that this header needs no mpi.h.
  int communicator() const { return communicator_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  bool leads() const { return rank_ == 0; }
  // The rank and the size among the ranks on this host.
  int local_rank() const { return local_rank_; }
  int local_size() const { return local_size_; }

  // Everyone's value, by rank.
  template <class Value>
  std::vector<Value> gather(const Value& value) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    std::vector<Value> all(size_);
    gather_bytes(&value, sizeof value, all.data());
    return all;
  }
  std::vector<std::string> gather(const std::string& text) const;

  // Everyone ends up with rank 0's values.
  template <class Value>
  void broadcast(Value& value) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    broadcast_bytes(&value, sizeof value);
  }
  template <class Value>
  void broadcast(std::vector<Value>& values) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    size_t count = values.size();
    broadcast(count);
    values.resize(count);
    broadcast_bytes(values.data(), count * sizeof(Value));
  }
  void broadcast(std::string& text) const;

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

 private:
  void gather_bytes(const void* mine, int bytes, void* all) const;
  void broadcast_bytes(void* data, size_t bytes) const;

  bool uses_mpi_ = false;
  int communicator_ = 0;
  int rank_ = 0, size_ = 1, local_rank_ = 0, local_size_ = 1;
};

}  // namespace headroom::comm
