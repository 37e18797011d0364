#pragma once

#include "kernels/launch/target.h"
#include "kernels/loss/transducer.h"

// The arithmetic of a transducer's lattice, for the plain kernels and their overrides.
namespace headroom::kernels {

struct Arc {
  int frames;    // It advances by this many frames,
  int labels;    // and by 0 labels or 1.
  int duration;  // The index of its duration logit, or -1.
};

// One utterance's lattice. Every path ends with a blank that lands exactly on (frames, steps - 1).
template <class W>
struct Lattice {
  const Transducer& model;
  int utterance, frames, steps, window, first_cell;
  bool uses_durations;

  HEADROOM_DEVICE Lattice(const Transducer& transducer, int index)
      : model(transducer),
        utterance(index),
        frames(model.cells.frames.length(index)),
        steps(model.cells.steps.length(index)),
        window(model.cells.window(index)),
        first_cell(model.cells.offsets[index]),
        uses_durations(model.uses_durations(index)) {}

  HEADROOM_DEVICE int column(int t, int u) const { return u - model.cells.start(utterance, t); }
  HEADROOM_DEVICE bool has(int t, int u) const {
    return t >= 0 && t < frames && column(t, u) >= 0 && column(t, u) < window;
  }
  HEADROOM_DEVICE int cell(int t, int u) const { return first_cell + t * window + column(t, u); }

  // A function (t, u) that reads an array which has a value for each cell.
  HEADROOM_DEVICE auto reader_of(const double* values) const {
    return [this, values](int t, int u) { return values[cell(t, u)]; };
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
  template <class Alpha>
  HEADROOM_DEVICE double arriving(const Alpha& alpha, int t, int u) const {
    if (t == 0 && u == 0) return 0;
    LogSum<W> sum;
    for_each_arc([&](Arc arc) {
      const int from_t = t - arc.frames;
      const int from_u = u - arc.labels;
      if (!has(from_t, from_u) || (t == frames && arc.labels > 0)) return;
      sum.add(alpha(from_t, from_u) + weight(from_t, from_u, arc));
    });
    return sum.value();
  }

  // ln P of all paths from (t, u) to the end that begin with `arc`.
  template <class Beta>
  HEADROOM_DEVICE double leaving(const Beta& beta, int t, int u, Arc arc) const {
    const int to_t = t + arc.frames;
    const int to_u = u + arc.labels;
    if (has(to_t, to_u)) return weight(t, u, arc) + beta(to_t, to_u);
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

  // Fills in this utterance's alpha or beta. Each new value also goes to `keep(t, u, value)`, and
  // `read(t, u)` must give the values of the diagonals that an arc can reach.
  template <class Read, class Keep>
  HEADROOM_DEVICE void sweep(const LongTeam& team, const TransducerSweeps& k, bool is_beta,
                             const Read& read, const Keep& keep) const {
    for (int n = 0; n < diagonals(); ++n) {
      for_each_on_diagonal(team, is_beta ? diagonals() - 1 - n : n, [&](int t, int u) {
        double value;
        if (is_beta) {
          LogSum<W> sum;
          for_each_arc([&](Arc arc) { sum.add(leaving(read, t, u, arc)); });
          value = k.beta[cell(t, u)] = sum.value();
        } else {
          value = model.alpha[cell(t, u)] = arriving(read, t, u);
        }
        keep(t, u, value);
      });
    }
    if (is_beta) return;
    team.once([&] {
      const double total = model.log_likelihoods[utterance] = arriving(read, frames, steps - 1);
      k.losses.as<W>()[utterance] = static_cast<W>(-total);
    });
  }
};

// The gradient of the loss with respect to one cell's logits.
template <class W>
struct CellGradient {
  // How often paths leave the cell by its blank, and by its label. FastEmit weighs the latter.
  W by_blank = 0, by_label = 0, emitted = 0;
  W normalizer = 0, weight = 0;
  int label = -1;

  HEADROOM_DEVICE W of_token(int token, W logit, int blank, W limit) const {
    const W taken = (token == blank ? by_blank : 0) + (token == label ? emitted : 0);
    const W gradient = exp_of(logit - normalizer) * (by_blank + emitted) - taken;
    return weight * smaller(larger(gradient, -limit), limit);
  }
  // The same for a token that is neither the blank nor the label, where there is no limit.
  HEADROOM_DEVICE W of_other_token(W logit) const {
    return exp_of(logit - normalizer) * (weight * (by_blank + emitted));
  }
};

// Computes a cell's gradients from alpha and beta.
template <class W>
class CellPosterior {
 public:
  HEADROOM_DEVICE CellPosterior(const Transducer& model, const TransducerGradient& rule, int index)
      : rule_(rule),
        cell_(model.cells.locate(index)),
        lattice_(model, cell_.utterance),
        arcs_(model.arcs.row<W>(index, model.arc_width())),
        has_paths_(model.log_likelihoods[cell_.utterance] != kImpossible),
        before_(model.alpha[index] - model.log_likelihoods[cell_.utterance]) {}

  // All zeros for an utterance that has no path. Each duration's occupancy is added to its entry of
  // `by_duration`, if that is given.
  HEADROOM_DEVICE CellGradient<W> gradient(W* by_duration = nullptr) const {
    CellGradient<W> g;
    g.normalizer = arcs_[Transducer::kNormalizer];
    if (!has_paths_) return g;
    lattice_.for_each_arc([&](Arc arc) {
      const W share = occupancy(arc);
      g.by_label += arc.labels > 0 ? share : 0;
      g.by_blank += arc.labels > 0 ? 0 : share;
      if (by_duration != nullptr && arc.duration >= 0) by_duration[arc.duration] += share;
    });
    g.emitted = (1 + rule_.fastemit) * g.by_label;
    g.weight = rule_.dlosses.template as<W>()[cell_.utterance];
    g.label = lattice_.model.next_label(cell_);
    return g;
  }

  // It is 0 for an `i` beyond the durations. `by_duration` is as gradient() left it.
  HEADROOM_DEVICE W of_duration(const CellGradient<W>& g, int i,
                                const W* by_duration = nullptr) const {
    if (!has_paths_ || !lattice_.uses_durations || i >= lattice_.model.duration_count) return 0;
    const int frames = lattice_.model.durations[i];
    const W taken = by_duration != nullptr
                        ? by_duration[i]
                        : occupancy({frames, 1, i}) + (frames > 0 ? occupancy({frames, 0, i}) : 0);
    return g.weight *
           (exp_of(arcs_[Transducer::kFirstDuration + i]) * (g.by_blank + g.by_label) - taken);
  }

 private:
  HEADROOM_DEVICE W occupancy(Arc arc) const {
    return exp_of(static_cast<W>(
        before_ + lattice_.leaving(lattice_.reader_of(rule_.beta), cell_.frame, cell_.step, arc)));
  }

  const TransducerGradient& rule_;
  TransducerCells::Cell cell_;
  Lattice<W> lattice_;
  const W* arcs_;
  bool has_paths_;
  double before_;
};

}  // namespace headroom::kernels
