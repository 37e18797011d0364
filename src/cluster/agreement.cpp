#include "cluster/agreement.h"

#include <cerrno>
#include <fstream>

#include "base/checksum.h"
#include "base/text.h"

namespace headroom::cluster {
namespace {

constexpr const char* kProgram = "/proc/self/exe";

template <class Value>
Value leaders(const comm::World& world, Value value) {
  world.broadcast(value);
  return value;
}

// A failed read is retried and then reported as a fault, so that it is not mistaken for a different
// build.
uint64_t checksum_of_program() {
  std::string block(1 << 16, '\0');
  for (int tries = 0; tries < 3; ++tries) {
    std::ifstream program(kProgram, std::ios::binary);
    if (!program && errno == EACCES) return 0;  // The file is execute-only.
    uint64_t sum = 0;
    while (program.read(block.data(), std::ssize(block)).gcount() > 0)
      sum = checksum(block.data(), program.gcount(), sum);
    if (program.eof() && !program.bad()) return sum;
  }
  throw Error(ExitStatus::kFault,
              "cannot read the program's own file. Check the file system that it lies on, and run "
              "this again.");
}

}  // namespace

void require_same_build(const comm::World& world) {
  if (world.size() == 1) return;
  uint64_t sum = 0;
  world.together([&] { sum = checksum_of_program(); });
  const uint64_t expected = leaders(world, sum);
  world.together([&] {
    if (sum == expected) return;
    refuse("{} is another build of headroom than rank 0 runs. Put the same program on every node.",
           fs::read_symlink(kProgram).string());
  });
}

void require_same_settings(const comm::World& world, const Settings& settings) {
  // All ranks run one build, so they have the same keys in the same order.
  std::string own;
  for (const Setting& setting : settings) own += value_text(setting) + '\0';
  const std::string expected = leaders(world, own);
  world.together([&] {
    std::vector<std::string> changes;
    const char* next = expected.c_str();
    for (size_t i = 0; i < settings.size() && own != expected; ++i) {
      const std::string_view value = next;
      next += value.size() + 1;
      if (value == value_text(settings[i])) continue;
      changes.push_back(fmt::format("{} is `{}`, but `{}` on rank 0", settings[i].key,
                                    value_text(settings[i]), value));
    }
    if (changes.empty()) return;
    refuse(
        "this rank has another config. Give every rank the same arguments, config file and "
        "working directory.\n  {}",
        join(changes, "\n  "));
  });
}

void require_same_contents(const comm::World& world, uint64_t fingerprint, std::string_view what) {
  const uint64_t expected = leaders(world, fingerprint);
  world.together([&] {
    if (fingerprint == expected) return;
    refuse(
        "this rank sees other {} than rank 0, under the same path. Copy it to this node again, "
        "or use a file system that all nodes share.",
        what);
  });
}

}  // namespace headroom::cluster
