#pragma once

#include "tests/support/program/program.h"

namespace headroom::test {

// What preload/failing_disk.cpp is to do.
struct Fault {
  int at = 1;
  std::string lasts = "once";
  std::string call, path;
  double retry_seconds = 0;
};

// The words before the program that give it this fault in `folder`. Its calls are listed in `log`.
Words with_fault(const Fault& fault, const fs::path& folder, const fs::path& log);

struct Faulted : Finished {
  Words calls;
  std::string first_failure;  // Empty if the program made too few calls.
};

// Runs the real program on a disk that fails, with a very small model and corpus.
class FailingDisk : public Program {
 protected:
  void SetUp() override;

  Faulted run_with(const Fault& fault, const Words& arguments, int ranks = 0) const;
  // Of three steps, with a validation and a checkpoint at each.
  Words brief_training(const std::string& name) const;
  // Leaves that run at step 2. Its best checkpoint is that of step 1, for good.
  void pause_with_an_old_best(const std::string& name) const;
};

}  // namespace headroom::test
