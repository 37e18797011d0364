#pragma once

#include <string>
#include <vector>

#include "tests/simulator/card/streams.h"
#include "tests/simulator/libraries/nccl/link.h"

namespace headroom::sim::nccl {

// One rank's part in a collective, which goes through the link a round at a time. Sums are of
// floats, or of bf16 numbers, which are rounded after each term.
class Collective {
 public:
  enum class Kind { kAllReduce, kReduceScatter, kAllGather };

  // `bytes` are those of one rank's slice, where there are slices. All ranks must give one `label`.
  Collective(Kind kind, std::string label, const void* send, void* receive, int64_t bytes,
             const Link& link, bool sums_bf16);

  Progress advance(Link& link);

 private:
  void take_round(const Link& link, std::span<const std::byte> own);

  Kind kind_;
  std::string label_;
  const void* send_;
  void* receive_;
  int64_t send_bytes_, receive_bytes_;

  bool sums_bf16_;
  bool started_ = false, posted_ = false;
  int64_t done_bytes_ = 0;
  std::vector<std::byte> sent_, result_;
};

}  // namespace headroom::sim::nccl
