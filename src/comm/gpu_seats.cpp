#include "comm/gpu_seats.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/outcome.h"

namespace headroom::comm {
namespace {

// Whether this rank sees fewer GPUs than CUDA_VISIBLE_DEVICES lists, or than another rank sees.
bool has_lost_cards(const std::vector<GpuSeat>& seats, const GpuSeat& own) {
  return std::ranges::count(own.mask, ',') >= own.visible ||
         std::ranges::any_of(seats,
                             [&](const GpuSeat& seat) { return seat.visible > own.visible; });
}

}  // namespace

int count_sharers(const std::vector<GpuSeat>& seats, int rank, bool may_share) {
  const GpuSeat& own = seats[rank];
  int sharers = 0;
  for (int other = 0; other < std::ssize(seats); ++other) {
    if (seats[other].identity != own.identity) continue;
    ++sharers;
    if (other == rank || may_share) continue;
    const std::string message = fmt::format(
        "ranks {} and {} would share a GPU on {}, which shows them {}. Start one rank for each "
        "GPU (with Slurm, as many --ntasks-per-node as --gpus-per-node), or set "
        "cluster.share_gpu=true to rehearse.",
        rank, other, own.host, own.visible);
    if (has_lost_cards(seats, own)) throw HostError(ExitStatus::kRefused, message);
    refuse("{}", message);
  }
  return sharers;
}

std::string hidden_gpus_warning(const std::vector<GpuSeat>& seats) {
  std::map<std::string, std::set<std::string>> cards, masks;
  for (const GpuSeat& seat : seats) {
    if (!seat.identity.empty()) cards[seat.host].insert(seat.identity);
    masks[seat.host].insert(seat.mask);
  }
  for (const GpuSeat& seat : seats) {
    // The masks alone are not enough: where cgroups hide the GPUs, every rank calls its own GPU 0.
    if (masks[seat.host].size() == 1 && std::ssize(cards[seat.host]) <= seat.visible) continue;
    return fmt::format(
        "the ranks on {} cannot see each other's GPUs, as happens with Slurm's --gpus-per-task or "
        "--gpu-bind. NCCL may then be slow, fail or hang. Ask for --gpus-per-node instead.",
        seat.host);
  }
  return "";
}

}  // namespace headroom::comm
