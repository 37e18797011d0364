#include "kernels/loss/transducer.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

struct Arc {
  int frames;    // It advances by this many frames,
  int labels;    // and by 0 labels or 1.
  int duration;  // The index of its duration logit, or -1.
};

// One utterance's lattice. Every path ends with a blank that lands exactly on (frames, steps - 1).
template <class W>
struct Lattice {
  const Transducer& model;
  int utterance, frames, steps, window;
  bool uses_durations;

  HEADROOM_DEVICE Lattice(const Transducer& transducer, int index)
      : model(transducer),
        utterance(index),
        frames(model.cells.frames.length(index)),
        steps(model.cells.steps.length(index)),
        window(model.cells.window(index)),
        uses_durations(model.uses_durations(index)) {}

  HEADROOM_DEVICE int column(int t, int u) const { return u - model.cells.start(utterance, t); }
  HEADROOM_DEVICE bool has(int t, int u) const {
    return t >= 0 && t < frames && column(t, u) >= 0 && column(t, u) < window;
  }
  HEADROOM_DEVICE int cell(int t, int u) const {
    return model.cells.offsets[utterance] + t * window + column(t, u);
  }

  template <class Visit>
  HEADROOM_DEVICE void for_each_arc(const Visit& visit) const {
    if (!uses_durations) {
      visit(Arc{1, 0, -1});
      visit(Arc{0, 1, -1});
      return;
    }
    for (int i = 0; i < model.duration_count; ++i) {
      if (model.durations[i] > 0) visit(Arc{model.durations[i], 0, i});
      visit(Arc{model.durations[i], 1, i});
    }
  }

  HEADROOM_DEVICE double weight(int t, int u, Arc arc) const {
    const W* arcs = model.arcs.row<W>(cell(t, u), model.arc_width());
    const double token = arcs[Transducer::kBlank + arc.labels];
    return arc.duration < 0 ? token
                            : token - model.sigma + arcs[Transducer::kFirstDuration + arc.duration];
  }

  // ln P of all paths from the start to (t, u), where t may be `frames`.
  HEADROOM_DEVICE double arriving(int t, int u) const {
    if (t == 0 && u == 0) return 0;
    LogSum<W> sum;
    for_each_arc([&](Arc arc) {
      const int from_t = t - arc.frames;
      const int from_u = u - arc.labels;
      if (!has(from_t, from_u) || (t == frames && arc.labels > 0)) return;
      sum.add(model.alpha[cell(from_t, from_u)] + weight(from_t, from_u, arc));
    });
    return sum.value();
  }

  // ln P of all paths from (t, u) to the end that begin with `arc`.
  HEADROOM_DEVICE double leaving(const double* beta, int t, int u, Arc arc) const {
    const int to_t = t + arc.frames;
    const int to_u = u + arc.labels;
    if (has(to_t, to_u)) return weight(t, u, arc) + beta[cell(to_t, to_u)];
    const bool ends = to_t == frames && to_u == steps - 1 && arc.labels == 0;
    return ends ? weight(t, u, arc) : kImpossible;
  }

  // Cells with the same t + u do not depend on each other.
  template <class Visit>
  HEADROOM_DEVICE void for_each_on_diagonal(const LongTeam& team, int n, const Visit& visit) const {
    const int first = larger(0, n - frames + 1);
    team.for_each(smaller(n + 1, steps) - first, [&](int i) {
      if (has(n - first - i, first + i)) visit(n - first - i, first + i);
    });
    team.sync();
  }
  HEADROOM_DEVICE int diagonals() const { return frames + steps - 1; }
};

// Zips a cell's products and the bias, whose sum is its logits, with the rows `others`. The
// products and the bias start at logit `first`.
template <class T, class... Others>
HEADROOM_DEVICE auto zip_logits(const TileLogits& logits, int row, int first, Others... others) {
  return zip(logits.products.row<Wide<T>>(row, logits.stride) + first, logits.bias.as<T>() + first,
             others...);
}

template <class W, class Logits>
HEADROOM_DEVICE W log_sum_exp(const Team& team, int count, const Logits& logits) {
  const W top = team.max(count, logits([](int, W product, W bias) { return product + bias; }));
  const auto share = [&](int, W product, W bias) { return exp_of(product + bias - top); };
  return top + log_of(team.sum(count, logits(share)));
}

template <class T>
void compute(const Launcher& launch, const TransducerArcs& k) {
  using W = Wide<T>;
  const TransducerTile tile = k.logits.tile;
  launch.rows(tile.cells, k.logits.stride, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Transducer& model = k.transducer;
    const auto logits = zip_logits<T>(k.logits, row, 0);
    const auto logit = logits([](int, W product, W bias) { return product + bias; });
    W* arcs = model.arcs.row<W>(tile.first_cell + row, model.arc_width());
    const W normalizer = log_sum_exp<W>(team, model.tokens, logits);
    team.once([&] {
      const int label = model.next_label(model.cells.locate(tile.first_cell + row));
      arcs[Transducer::kNormalizer] = normalizer;
      arcs[Transducer::kBlank] = logit(model.blank) - normalizer;
      arcs[Transducer::kLabel] =
          label < 0 ? static_cast<W>(kImpossible) : logit(label) - normalizer;
    });
    if (model.duration_count == 0) return;
    const W duration_normalizer =
        log_sum_exp<W>(team, model.duration_count, zip_logits<T>(k.logits, row, model.tokens));
    team.for_each(model.duration_count, [&](int i) {
      arcs[Transducer::kFirstDuration + i] = logit(model.tokens + i) - duration_normalizer;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const TransducerAlpha& k) {
  using W = Wide<T>;
  launch.long_rows(k.transducer.cells.frames.utterances,
                   [=] HEADROOM_DEVICE(const LongTeam& team, int utterance) {
                     const Lattice<W> lattice(k.transducer, utterance);
                     for (int n = 0; n < lattice.diagonals(); ++n) {
                       lattice.for_each_on_diagonal(team, n, [&](int t, int u) {
                         k.transducer.alpha[lattice.cell(t, u)] = lattice.arriving(t, u);
                       });
                     }
                     team.once([&] {
                       const double total = lattice.arriving(lattice.frames, lattice.steps - 1);
                       k.transducer.log_likelihoods[utterance] = total;
                       k.losses.as<W>()[utterance] = static_cast<W>(-total);
                     });
                   });
}

template <class T>
void compute(const Launcher& launch, const TransducerBeta& k) {
  using W = Wide<T>;
  launch.long_rows(k.transducer.cells.frames.utterances, [=] HEADROOM_DEVICE(const LongTeam& team,
                                                                             int utterance) {
    const Lattice<W> lattice(k.transducer, utterance);
    for (int n = lattice.diagonals() - 1; n >= 0; --n) {
      lattice.for_each_on_diagonal(team, n, [&](int t, int u) {
        LogSum<W> sum;
        lattice.for_each_arc([&](Arc arc) { sum.add(lattice.leaving(k.beta, t, u, arc)); });
        k.beta[lattice.cell(t, u)] = sum.value();
      });
    }
  });
}

template <class T>
void compute(const Launcher& launch, const TransducerOccupancy& k) {
  using W = Wide<T>;
  launch.elements(k.cells, [=] HEADROOM_DEVICE(int64_t index) {
    const Transducer& model = k.transducer;
    const TransducerCells::Cell cell = model.cells.locate(static_cast<int>(index));
    const Lattice<W> lattice(model, cell.utterance);
    const double before = model.alpha[index] - model.log_likelihoods[cell.utterance];
    lattice.for_each_arc([&](Arc arc) {
      k.occupancy.row<W>(index, 2)[arc.labels] =
          exp_of(static_cast<W>(before + lattice.leaving(k.beta, cell.frame, cell.step, arc)));
    });
  });
}

template <class T>
void compute(const Launcher& launch, const TransducerLogitGradient& k) {
  using W = Wide<T>;
  const TransducerTile tile = k.logits.tile;
  const W limit = k.clamp > 0 ? k.clamp : HUGE_VALF;
  launch.rows(tile.cells, k.logits.stride, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Transducer& model = k.transducer;
    const int index = tile.first_cell + row;
    const TransducerCells::Cell cell = model.cells.locate(index);
    const double log_likelihood = model.log_likelihoods[cell.utterance];
    T* dlogits = k.dlogits.row<T>(row, k.logits.stride);
    if (log_likelihood == kImpossible) {
      return team.for_each(k.logits.stride, [&](int c) { dlogits[c] = 0; });
    }

    const Lattice<W> lattice(model, cell.utterance);
    const double before = model.alpha[index] - log_likelihood;
    const auto occupancy = [&](Arc arc) {
      return exp_of(static_cast<W>(before + lattice.leaving(k.beta, cell.frame, cell.step, arc)));
    };
    W by_blank = 0;
    W by_label = 0;
    lattice.for_each_arc([&](Arc arc) { (arc.labels ? by_label : by_blank) += occupancy(arc); });

    const W* arcs = model.arcs.row<W>(index, model.arc_width());
    const W normalizer = arcs[Transducer::kNormalizer];
    const W weight = k.dlosses.as<W>()[cell.utterance];
    const W emitted = (1 + k.fastemit) * by_label;
    const int label = model.next_label(cell);
    const auto rows = zip_logits<T>(k.logits, row, 0, out(dlogits));
    team.for_each(model.tokens, rows([&](int c, W product, W bias, T& dlogit) {
                    const W taken = (c == model.blank ? by_blank : 0) + (c == label ? emitted : 0);
                    const W gradient =
                        exp_of(product + bias - normalizer) * (by_blank + emitted) - taken;
                    dlogit = weight * smaller(larger(gradient, -limit), limit);
                  }));
    team.for_each(k.logits.stride - model.tokens, [&](int i) {
      W gradient = 0;
      if (lattice.uses_durations && i < model.duration_count) {
        const int frames = model.durations[i];
        gradient = exp_of(arcs[Transducer::kFirstDuration + i]) * (by_blank + by_label) -
                   occupancy({frames, 1, i}) - (frames > 0 ? occupancy({frames, 0, i}) : 0);
      }
      dlogits[model.tokens + i] = weight * gradient;
    });
  });
}

}  // namespace

HEADROOM_KERNEL(TransducerArcs);
HEADROOM_KERNEL(TransducerAlpha);
HEADROOM_KERNEL(TransducerBeta);
HEADROOM_KERNEL(TransducerOccupancy);
HEADROOM_KERNEL(TransducerLogitGradient);

}  // namespace headroom::kernels
