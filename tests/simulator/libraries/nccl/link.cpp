#include "tests/simulator/libraries/nccl/link.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "tests/simulator/card/settings.h"
#include "tests/simulator/card/violation.h"

namespace headroom::sim::nccl {

// A rank can be only one round ahead of another, so two slots in turn are enough.
struct Link::Mailbox {
  struct Slot {
    std::array<char, 128> label;
    size_t label_bytes, payload_bytes;
    alignas(64) std::array<std::byte, kPayloadBytes> payload;
  };
  std::atomic<int64_t> rounds;
  std::array<Slot, 2> slots;
};

// By default it has no name in any folder, so a process that is killed leaves nothing behind.
std::string Link::create() {
  const bool is_named = !settings().links.empty();
  std::string name = settings().links + "/link-XXXXXX";
  const int file =
      is_named ? mkostemp(name.data(), O_CLOEXEC) : memfd_create("simulated NCCL", MFD_CLOEXEC);
  if (file < 0 || ftruncate(file, kMostRanks * sizeof(Mailbox)) != 0)
    violation("cannot make the memory that the ranks share");
  return is_named ? name : fmt::format("/proc/{}/fd/{}", getpid(), file);
}

Link::Link(const std::string& name, int rank, int ranks) : rank_(rank), ranks_(ranks) {
  const int file = open(name.c_str(), O_RDWR | O_CLOEXEC);
  void* const memory =
      mmap(nullptr, ranks * sizeof(Mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED || ranks > kMostRanks)
    violation("the simulator links at most {} ranks, all on one host", kMostRanks);
  close(file);
  mailboxes_ = static_cast<Mailbox*>(memory);
}

Link::~Link() { munmap(mailboxes_, ranks_ * sizeof(Mailbox)); }

void Link::post(const Message& message) {
  Mailbox::Slot& slot = mailboxes_[rank_].slots[++rounds_ % 2];
  slot.label_bytes = message.label.copy(slot.label.data(), slot.label.size());
  slot.payload_bytes = message.payload.size();
  std::ranges::copy(message.payload, slot.payload.begin());
  mailboxes_[rank_].rounds = rounds_;
}

bool Link::all_have_posted() const {
  return std::all_of(mailboxes_, mailboxes_ + ranks_,
                     [&](const Mailbox& mailbox) { return mailbox.rounds >= rounds_; });
}

Link::Message Link::read(int rank) const {
  const Mailbox::Slot& slot = mailboxes_[rank].slots[rounds_ % 2];
  return {{slot.label.data(), slot.label_bytes}, {slot.payload.data(), slot.payload_bytes}};
}

}  // namespace headroom::sim::nccl
