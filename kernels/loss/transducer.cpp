#include "kernels/loss/transducer.h"

#include "kernels/loss/lattice.h"

namespace headroom::kernels {
namespace {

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
void compute(const Launcher& launch, const TransducerSweeps& k) {
  const int utterances = k.transducer.cells.frames.utterances;
  launch.long_rows(k.sweeps(), [=] HEADROOM_DEVICE(const LongTeam& team, int task) {
    const bool is_beta = task >= utterances;
    const Lattice<T> lattice(k.transducer, task % utterances);
    lattice.sweep(team, k, is_beta, lattice.reader_of(is_beta ? k.beta : k.transducer.alpha),
                  [](int, int, double) {});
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
      k.occupancy.row<W>(index, 2)[arc.labels] = exp_of(static_cast<W>(
          before + lattice.leaving(lattice.reader_of(k.beta), cell.frame, cell.step, arc)));
    });
  });
}

template <class T>
void compute(const Launcher& launch, const TransducerLogitGradient& k) {
  using W = Wide<T>;
  const TransducerTile tile = k.logits.tile;
  const W limit = k.rule.limit();
  launch.rows(tile.cells, k.logits.stride, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Transducer& model = k.transducer;
    const CellPosterior<W> posterior(model, k.rule, tile.first_cell + row);
    W by_duration[kMaxDurations] = {};
    const CellGradient<W> gradient = posterior.gradient(by_duration);
    T* dlogits = k.dlogits.row<T>(row, k.logits.stride);
    const auto rows = zip_logits<T>(k.logits, row, 0, out(dlogits));
    team.for_each(model.tokens,
                  rows([gradient, limit, blank = model.blank](int c, W product, W bias, T& dlogit) {
                    dlogit = gradient.of_token(c, product + bias, blank, limit);
                  }));
    team.for_each(k.logits.stride - model.tokens, [&](int i) {
      dlogits[model.tokens + i] = posterior.of_duration(gradient, i, by_duration);
    });
  });
}

}  // namespace

HEADROOM_KERNEL(TransducerArcs);
HEADROOM_WIDE_KERNEL(TransducerSweeps);
HEADROOM_KERNEL(TransducerOccupancy);
HEADROOM_KERNEL(TransducerLogitGradient);

}  // namespace headroom::kernels
