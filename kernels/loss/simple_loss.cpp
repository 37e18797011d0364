#include "kernels/loss/simple_loss.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

// The floor keeps the product positive: it underflows where the encoder and the predictor favour
// entirely different tokens.
template <class W>
HEADROOM_PORTABLE W floored_product(const SimpleLoss& loss, int64_t cell) {
  return loss.products.as<W>()[cell] + static_cast<W>(1e-30);
}

template <class T>
struct Side {
  using W = Wide<T>;
  const T* logits;
  const W* exponentials;
  W largest, total;

  HEADROOM_PORTABLE Side(const SimpleLogits& side, int row, int tokens)
      : logits(side.logits.row<T>(row, tokens)),
        exponentials(side.exponentials.row<W>(row, tokens)),
        largest(side.summaries.row<W>(row, 2)[0]),
        total(side.summaries.row<W>(row, 2)[1]) {}

  HEADROOM_PORTABLE W shifted(int token) const { return logits[token] - largest; }
};

template <class T>
void compute(const Launcher& launch, const Exponentiate& k) {
  using W = Wide<T>;
  launch.rows(k.rows, k.tokens, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* logits = k.side.logits.row<T>(row, k.tokens);
    W* exponentials = k.side.exponentials.row<W>(row, k.tokens);
    const W largest = team.max(k.tokens, [&](int c) -> W { return logits[c]; });
    const W total =
        team.sum(k.tokens, [&](int c) { return exponentials[c] = exp_of(logits[c] - largest); });
    team.once([&] {
      k.side.summaries.row<W>(row, 2)[0] = largest;
      k.side.summaries.row<W>(row, 2)[1] = total;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const SimpleArcs& k) {
  using W = Wide<T>;
  const auto share = static_cast<W>(k.loss.predictor_share);
  launch.elements(k.loss.cells, [=] HEADROOM_DEVICE(int64_t index) {
    const Transducer& model = k.loss.transducer;
    const TransducerCells::Cell cell = model.cells.locate(static_cast<int>(index));
    const Side<T> encoder(k.loss.encoder, model.cells.frames.offsets[cell.utterance] + cell.frame,
                          model.tokens);
    const Side<T> predictor(k.loss.predictor, model.cells.steps.offsets[cell.utterance] + cell.step,
                            model.tokens);
    const W normalizer = log_of(floored_product<W>(k.loss, index));
    const W own_normalizer = log_of(predictor.total);
    const auto weight = [&](int token) {
      return predictor.shifted(token) + (1 - share) * (encoder.shifted(token) - normalizer) -
             share * own_normalizer;
    };
    const int label = model.next_label(cell);
    W* arcs = model.arcs.row<W>(index, model.arc_width());
    arcs[Transducer::kBlank] = weight(model.blank);
    arcs[Transducer::kLabel] = label < 0 ? static_cast<W>(kImpossible) : weight(label);
  });
}

template <class T>
void compute(const Launcher& launch, const SimpleRatios& k) {
  using W = Wide<T>;
  launch.elements(k.loss.cells, [=] HEADROOM_DEVICE(int64_t cell) {
    const W* occupancy = k.loss.occupancy.row<W>(cell, 2);
    k.ratios.as<W>()[cell] = (occupancy[0] + occupancy[1]) / floored_product<W>(k.loss, cell);
  });
}

template <class T>
void differentiate_encoder(const Launcher& launch, const SimpleGradients& k) {
  using W = Wide<T>;
  const int tokens = k.loss.transducer.tokens;
  const auto joint_share = static_cast<W>(1 - k.loss.predictor_share);
  const int frames = k.loss.transducer.cells.frames.rows;
  launch.rows(frames, tokens, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Transducer& model = k.loss.transducer;
    const Ragged::Place frame = model.cells.frames.place(row);
    const Side<T> encoder(k.loss.encoder, row, tokens);
    W* sums = k.encoder_sums.row<W>(row, tokens);
    team.for_each(tokens, [&](int c) { sums[c] *= encoder.exponentials[c]; });
    team.sync();
    team.once([&] {  // One lane does this, since a label can occur twice.
      const W* occupancy =
          k.loss.occupancy.row<W>(model.cells.index(frame.utterance, frame.position, 0), 2);
      for (int step = 0; step + 1 < model.cells.steps.length(frame.utterance); ++step)
        sums[model.next_label({frame.utterance, 0, step})] -= occupancy[int64_t{2} * step + 1];
      sums[model.blank] -= 1;  // Every path leaves every frame by one blank.
    });
    team.sync();
    const W weight = joint_share * k.dlosses.as<W>()[frame.utterance];
    T* gradient = k.dencoder.row<T>(row, tokens);
    team.for_each(tokens, [&](int c) { gradient[c] = weight * sums[c]; });
  });
}

template <class T>
void differentiate_predictor(const Launcher& launch, const SimpleGradients& k) {
  using W = Wide<T>;
  const int tokens = k.loss.transducer.tokens;
  const auto share = static_cast<W>(k.loss.predictor_share);
  const int steps = k.loss.transducer.cells.steps.rows;
  launch.rows(steps, tokens, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Transducer& model = k.loss.transducer;
    const Ragged::Place step = model.cells.steps.place(row);
    const W by_blank = team.sum(model.cells.frames.length(step.utterance), [&](int frame) {
      return *k.loss.occupancy.row<W>(model.cells.index(step.utterance, frame, step.position), 2);
    });
    // Every path leaves every step but the last by its label.
    const int label = model.next_label({step.utterance, 0, step.position});
    const Side<T> predictor(k.loss.predictor, row, tokens);
    const W alone = share * (by_blank + (label < 0 ? 0 : 1)) / predictor.total;
    const W* sums = k.predictor_sums.row<W>(row, tokens);
    const W weight = k.dlosses.as<W>()[step.utterance];
    T* gradient = k.dpredictor.row<T>(row, tokens);
    team.for_each(tokens, [&](int c) {
      const W taken = (c == model.blank ? by_blank : 0) + (c == label ? 1 : 0);
      gradient[c] = weight * (predictor.exponentials[c] * ((1 - share) * sums[c] + alone) - taken);
    });
  });
}

template <class T>
void compute(const Launcher& launch, const SimpleGradients& k) {
  differentiate_encoder<T>(launch, k);
  differentiate_predictor<T>(launch, k);
}

// Returns the start of the frame's best window. It minimises the path probability that a window
// loses. The probability that a window keeps would round to 1 for many windows, and so tie.
template <class W>
HEADROOM_DEVICE int best_start(const ChooseWindows& k, Ragged::Place frame) {
  const int steps = k.whole.steps.length(frame.utterance);
  const int window = k.window(frame.utterance);
  if (frame.position == frame.length - 1) return steps - window;
  const int first_cell = k.whole.index(frame.utterance, frame.position, 0);
  const auto occupancy = [&](int step) { return k.occupancy.row<W>(first_cell + step, 2); };
  double* lost = k.tails + first_cell;
  lost[steps - window] = 0;
  for (int start = steps - window; start > 0; --start)
    lost[start - 1] = lost[start] + occupancy(start - 1 + window)[0];
  int best = 0;
  double below = 0;
  for (int start = 1; start <= steps - window; ++start) {
    below += occupancy(start - 1)[0];
    lost[start] += below + occupancy(start - 1)[1];
    if (lost[start] < lost[best]) best = start;
  }
  return best;
}

template <class T>
void compute(const Launcher& launch, const ChooseWindows& k) {
  const Ragged frames = k.whole.frames;
  launch.elements(frames.rows, [=] HEADROOM_DEVICE(int64_t row) {
    k.starts[row] = best_start<Wide<T>>(k, frames.place(static_cast<int>(row)));
  });
  launch.elements(frames.utterances, [=] HEADROOM_DEVICE(int64_t index) {
    const int utterance = static_cast<int>(index);
    const int length = frames.length(utterance);
    const int rise = k.window(utterance) - 1;
    int32_t* starts = k.starts + frames.offsets[utterance];
    for (int t = length - 2; t >= 0; --t) starts[t] = smaller(starts[t], starts[t + 1]);
    for (int t = length - 2; t >= 0; --t) starts[t] = larger(starts[t], starts[t + 1] - rise);
    for (int t = 0; t < length; ++t) starts[t] = smaller<int64_t>(starts[t], int64_t{t} * rise);
  });
}

}  // namespace

HEADROOM_KERNEL(Exponentiate);
HEADROOM_KERNEL(SimpleArcs);
HEADROOM_KERNEL(SimpleRatios);
HEADROOM_KERNEL(SimpleGradients);
HEADROOM_KERNEL(ChooseWindows);

}  // namespace headroom::kernels
