#pragma once

#include <functional>
#include <future>

#include "tests/support/program/program.h"

namespace headroom::test {

// Polls until the condition holds. False if the time runs out.
bool eventually(const std::function<bool()>& condition, double seconds = 100);

// The program under mpirun, in the background, so that a test can send its ranks signals.
class Job {
 public:
  // `prefix` is a command such as `env`, which becomes the program.
  Job(int ranks, const Words& arguments, const Words& prefix = {});
  ~Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // False if the job ends first.
  bool reaches(const std::function<bool()>& condition) const;
  // Waits until the rank has started.
  void signal(int rank, int number) const;
  Finished finish() { return result_.get(); }

 private:
  bool has_ended() const;

  int ranks_;
  TempFolder process_ids_;
  std::future<Finished> result_;
};

}  // namespace headroom::test
