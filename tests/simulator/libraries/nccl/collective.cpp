#include "tests/simulator/libraries/nccl/collective.h"

#include <algorithm>

#include "kernels/bf16.h"
#include "tests/simulator/card/memory.h"
#include "tests/simulator/card/violation.h"

namespace headroom::sim::nccl {

namespace {

template <class Number>
void add_terms(const std::byte* terms, size_t bytes, std::byte* sums) {
  for (size_t i = 0; i < bytes / sizeof(Number); ++i) {
    Number& sum = reinterpret_cast<Number*>(sums)[i];
    sum = float{sum} + float{reinterpret_cast<const Number*>(terms)[i]};
  }
}

}  // namespace

Collective::Collective(Kind kind, std::string label, const void* send, void* receive, int64_t bytes,
                       const Link& link, bool sums_bf16)
    : kind_(kind),
      label_(std::move(label)),
      send_(send),
      receive_(receive),
      send_bytes_(kind == Kind::kReduceScatter ? bytes * link.ranks() : bytes),
      receive_bytes_(kind == Kind::kAllGather ? bytes * link.ranks() : bytes),
      sums_bf16_(sums_bf16) {
  // NCCL user guide, "In-place Operations".
  const Address from = address_of(send), to = address_of(receive);
  const int64_t own_slice = kind == Kind::kAllReduce ? 0 : link.rank() * bytes;
  const bool in_place = kind == Kind::kAllGather ? from == to + own_slice : to == from + own_slice;
  if (!in_place && from < to + receive_bytes_ && to < from + send_bytes_)
    violation("its buffers overlap, but not at this rank's own slice");
}

Progress Collective::advance(Link& link) {
  if (!std::exchange(started_, true)) {
    const std::span<const std::byte> input = read_memory(send_, send_bytes_);
    sent_.assign(input.begin(), input.end());
    result_.resize(std::max(send_bytes_, receive_bytes_));
  }
  do {
    const auto own = std::span(sent_).subspan(
        done_bytes_, std::min(Link::kPayloadBytes, send_bytes_ - done_bytes_));
    if (!std::exchange(posted_, true)) link.post({label_, own});
    if (!link.all_have_posted()) return Progress::kWaiting;
    take_round(link, own);
    posted_ = false;
    done_bytes_ += std::ssize(own);
  } while (done_bytes_ < send_bytes_);

  const std::byte* result = result_.data();
  if (kind_ == Kind::kReduceScatter) result += link.rank() * receive_bytes_;
  std::copy_n(result, receive_bytes_, write_memory(receive_, receive_bytes_).begin());
  return Progress::kDone;
}

void Collective::take_round(const Link& link, std::span<const std::byte> own) {
  for (int rank = 0; rank < link.ranks(); ++rank) {
    const Link::Message message = link.read(rank);
    // NCCL user guide, "Collective Operations": anything else may hang, crash or corrupt data.
    if (message.label != label_) {
      violation("ranks post different collectives: rank {} has {}, and rank {} has {}", link.rank(),
                label_, rank, message.label);
    }
    if (kind_ == Kind::kAllGather) {
      std::ranges::copy(message.payload, result_.begin() + rank * send_bytes_ + done_bytes_);
      continue;
    }
    (sums_bf16_ ? add_terms<kernels::Bf16> : add_terms<float>)(message.payload.data(), own.size(),
                                                               result_.data() + done_bytes_);
  }
}

}  // namespace headroom::sim::nccl
