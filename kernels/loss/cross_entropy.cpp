#include "kernels/loss/cross_entropy.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

template <class W>
HEADROOM_DEVICE W log_normalizer(const W* sums) {
  return sums[LogitSums::kLargest] + log_of(sums[LogitSums::kExponentials]);
}

template <class T>
void compute(const Launcher& launch, const AddLogitSlab& k) {
  const LogitSlab slab = k.slab;
  launch.rows(k.tokens.steps.rows, slab.count, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* logits = slab.logits.row<T>(row, slab.stride);
    const T largest = team.max(slab.count, zip(logits)([](int, T logit) { return logit; }));
    const T total = team.sum(slab.count, zip(logits)([](int, T logit) { return logit; }));
    const T exponentials =
        team.sum(slab.count, zip(logits)([&](int, T logit) { return exp_of(logit - largest); }));
    team.once([&] {
      T* sums = k.sums.row<T>(row, LogitSums::kCount);
      if (slab.first == 0) {
        for (int i = 0; i < LogitSums::kCount; ++i) sums[i] = 0;
        sums[LogitSums::kLargest] = largest;
      }
      const T before = sums[LogitSums::kLargest], top = larger(before, largest);
      sums[LogitSums::kLargest] = top;
      sums[LogitSums::kExponentials] = sums[LogitSums::kExponentials] * exp_of(before - top) +
                                       exponentials * exp_of(largest - top);
      sums[LogitSums::kLogits] += total;
      const int column = k.tokens.target(row) - slab.first;
      if (column >= 0 && column < slab.count) sums[LogitSums::kTarget] = logits[column];
    });
  });
}

template <class T>
void compute(const Launcher& launch, const SumCrossEntropy& k) {
  const NextTokens tokens = k.tokens;
  const auto smoothing = static_cast<T>(tokens.smoothing);
  launch.rows(tokens.steps.utterances, 1, [=] HEADROOM_DEVICE(const Team& team, int utterance) {
    const T loss = team.sum(tokens.steps.length(utterance), [&](int step) -> T {
      const int row = tokens.steps.offsets[utterance] + step;
      const T* sums = k.sums.row<T>(row, LogitSums::kCount);
      const T expected = (1 - smoothing) * sums[LogitSums::kTarget] +
                         smoothing * sums[LogitSums::kLogits] / tokens.vocabulary;
      return tokens.target(row) < 0 ? 0 : log_normalizer(sums) - expected;
    });
    team.once([&] { k.losses.as<T>()[utterance] = loss; });
  });
}

template <class T>
void compute(const Launcher& launch, const CrossEntropyGradient& k) {
  using W = Wide<T>;
  const LogitSlab slab = k.slab;
  const auto spread = static_cast<W>(k.tokens.smoothing / k.tokens.vocabulary);
  const auto on_target = static_cast<W>(1 - k.tokens.smoothing);
  launch.rows(k.tokens.steps.rows, slab.count, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const int target = k.tokens.target(row), column = target - slab.first;
    const W weight = target < 0 ? 0 : k.dlosses.as<W>()[k.tokens.steps.owners[row]];
    const W normalizer = log_normalizer(k.sums.row<W>(row, LogitSums::kCount));
    const auto rows =
        zip(slab.logits.row<W>(row, slab.stride), out(k.dlogits.row<T>(row, slab.stride)));
    team.for_each(slab.count, rows([&](int c, W logit, T& dlogit) {
                    const W wanted = spread + (c == column ? on_target : 0);
                    dlogit = weight * (exp_of(logit - normalizer) - wanted);
                  }));
  });
}

}  // namespace

HEADROOM_WIDE_KERNEL(AddLogitSlab);
HEADROOM_WIDE_KERNEL(SumCrossEntropy);
HEADROOM_KERNEL(CrossEntropyGradient);

}  // namespace headroom::kernels
