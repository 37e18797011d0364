#pragma once

#include <string>
#include <vector>

namespace headroom {

struct ProgramResult {
  int status;  // As a shell reports it: 127 if the program cannot be started.
  std::string output;
};

// Runs a program from PATH, with no shell, and captures its standard output. Its standard error
// goes to ours, or is discarded if `quiet` is set.
ProgramResult run_program(const std::vector<std::string>& words, bool quiet = false);

// Like run_program(), but captures standard error in the output too.
ProgramResult run_with_messages(const std::vector<std::string>& words);

// Joins the words into a command line, quoted so that a shell splits it into the same words.
std::string shell_words(const std::vector<std::string>& words);

}  // namespace headroom
