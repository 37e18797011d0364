#pragma once

#include <string>
#include <vector>

#include "formats/json_file.h"
#include "tests/support/files.h"
#include "tests/support/program/small_models.h"

namespace headroom::test {

using Words = std::vector<std::string>;

// A sanitizer's own memory counts as the process's, so no limit on its resident size can be
// checked.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif
#define SKIP_IF_SANITIZED() \
  if (::headroom::test::kSanitized) GTEST_SKIP() << "a sanitizer adds to the resident size"

Words operator+(Words left, const Words& right);

struct Finished {
  int status;
  std::string out, log;

  // How often the log holds this text.
  int mentions(std::string_view text) const;
};

// Any command, with Open MPI set up for tests. It is killed when its time is over.
Finished execute(const Words& command, int seconds = 120);
// The words before a command that start it on `ranks` ranks; none for 0.
Words launcher(int ranks);

// Runs the real program, in a folder with a small corpus of real speech and a very small model.
class Program : public testing::Test {
 protected:
  void SetUp() override;

  // Under mpirun, unless `ranks` is 0.
  static Finished run(int ranks, const Words& arguments);
  // Runs a command in one process with --json, expects it to succeed, and returns what it prints.
  static Json json_of(const Words& arguments);

  Words training(const std::string& name) const;
  // Expects it to finish, and returns its metrics.
  std::vector<Json> train(int ranks, const std::string& name, const Words& overrides = {}) const;

  std::string at(const std::string& name) const { return (folder / name).string(); }
  std::vector<Json> records(const std::string& name) const;
  // The steps that a run has logged so far. It may be running.
  int64_t steps_of(const std::string& name) const;
  void write_records(const std::string& name, const std::vector<Json>& lines) const;

  TempFolder folder;
};

// The losses and the gradient norms, to `limit` relative.
void expect_same_training(const std::vector<Json>& found, const std::vector<Json>& expected,
                          double limit = 1e-3);

}  // namespace headroom::test
