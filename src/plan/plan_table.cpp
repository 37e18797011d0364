#include "base/units.h"
#include "plan/memory_plan.h"

namespace headroom::plan {

std::string describe(const MemoryPlan& plan) {
  constexpr std::string_view kRow =
      "{:<7}{:>11}{:>11}{:>11}{:>13}{:>11}{:>11}{:>11}{:>11}{:>11}{:>10}\n";
  std::string text = fmt::format(kRow, "ranks", "weights", "gradients", "optimizer", "activations",
                                 "workspace", "margin", "total", "limit", "host", "longest");
  std::string steps;
  for (size_t first = 0, end = 0; first < plan.ranks.size(); first = end) {
    const RankPlan& rank = plan.ranks[first];
    while (end < plan.ranks.size() && plan.ranks[end].limits.device == rank.limits.device) ++end;
    const std::string name =
        end - first > 1 ? fmt::format("{}-{}", first, end - 1) : std::to_string(first);
    text += fmt::format(
        kRow, name, format_bytes(rank.weights), format_bytes(rank.gradients),
        format_bytes(rank.optimizer), format_bytes(rank.arena.reserved - rank.workspace),
        format_bytes(rank.workspace), format_bytes(rank.margin),
        format_bytes(rank.planned() + rank.margin), format_bytes(rank.limits.device),
        format_bytes(rank.host), fmt::format("{:.1f} s", rank.longest_seconds));
    if (rank.micro_batches == 0) continue;
    steps += fmt::format("\nOn rank{} {}, a step with the longest utterance runs in {}{}.",
                         end - first > 1 ? "s" : "", name,
                         rank.micro_batches > 1
                             ? fmt::format("{} parts (micro-batches)", rank.micro_batches)
                             : "one part",
                         rank.recomputed_blocks > 0
                             ? fmt::format(", and computes up to {} blocks twice to save memory",
                                           rank.recomputed_blocks)
                             : "");
  }
  constexpr std::string_view kLegend =
      "A rank is one process, with one GPU or some cores. Activations are the results that it "
      "keeps\n"
      "for the backward pass, workspace is scratch memory, and the margin is for CUDA's "
      "libraries.\n"
      "Host is the RAM that it needs besides, and longest is the longest utterance that would "
      "fit.\n";
  return text.append(kLegend) + plan.strategy + steps;
}

}  // namespace headroom::plan
