#pragma once

#include <string>
#include <vector>

namespace headroom {

struct ProgramResult {
  int status;  // As a shell gives it: 127 if the program cannot be started.
  std::string output;
};

// Runs a program from PATH, with no shell. Its standard error is ours, unless it is `quiet`.
ProgramResult run_program(const std::vector<std::string>& words, bool quiet = false);

// The same, with its standard error in the output.
ProgramResult run_with_messages(const std::vector<std::string>& words);

// Text that a shell reads back as these very words.
std::string shell_words(const std::vector<std::string>& words);

}  // namespace headroom
