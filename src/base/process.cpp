#include "base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

enum class Messages { kShown, kDropped, kKept };

ProgramResult run_child(const std::vector<std::string>& words, Messages messages) {
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = const_cast<char*>(words[i].c_str());
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    fail("cannot start {}: {}", words.front(), std::strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  if (messages == Messages::kKept)
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  if (messages == Messages::kDropped)
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const bool started =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  ProgramResult result{127};
  std::array<char, 4096> block{};
  for (ssize_t bytes = 0;
       (bytes = TEMP_FAILURE_RETRY(read(ends[0], block.data(), block.size()))) > 0;) {
    result.output.append(block.data(), bytes);
  }
  close(ends[0]);
  if (int status = 0; started && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child)
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return result;
}

}  // namespace

ProgramResult run_program(const std::vector<std::string>& words, bool quiet) {
  return run_child(words, quiet ? Messages::kDropped : Messages::kShown);
}

ProgramResult run_with_messages(const std::vector<std::string>& words) {
  return run_child(words, Messages::kKept);
}

std::string shell_words(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("%+,-./:=@_").find(c) != std::string::npos;
  };
  std::vector<std::string> quoted = words;
  for (std::string& word : quoted) {
    if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) continue;
    std::string text = "'";
    for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
    word = text + "'";
  }
  return join(quoted, " ");
}

}  // namespace headroom
