#include "kernels/loss/ctc.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

// One utterance's lattice. Even states are blanks, and state 2u + 1 is label u.
template <class T>
struct Lattice {
  using W = Wide<T>;

  const Ctc& ctc;
  int first_frame, frames, states, span;
  const int32_t* labels;
  double* checkpoints;
  double* workspace;

  HEADROOM_DEVICE Lattice(const Ctc& batch, int utterance)
      : ctc(batch),
        first_frame(ctc.frames.offsets[utterance]),
        frames(ctc.frames.length(utterance)),
        states(2 * ctc.steps.length(utterance) - 1),
        span(ctc_span(frames)),
        labels(ctc.history + ctc.steps.offsets[utterance] + 1),
        checkpoints(ctc.checkpoints + ctc.checkpoint_offsets[utterance]),
        workspace(ctc.workspace + ctc.workspace_offsets[utterance]) {}

  HEADROOM_DEVICE int output(int state) const { return state % 2 ? labels[state / 2] : ctc.blank; }
  HEADROOM_DEVICE bool can_skip_to(int state) const {
    return state % 2 == 1 && state >= 3 && labels[state / 2] != labels[state / 2 - 1];
  }
  HEADROOM_DEVICE W log_probability(int frame, int state) const {
    return ctc.logits.row<T>(first_frame + frame, ctc.outputs)[output(state)] -
           ctc.normalizers.as<W>()[first_frame + frame];
  }
  HEADROOM_DEVICE double* checkpoint(int frame) const {
    return checkpoints + int64_t{frame / span} * states;
  }
  HEADROOM_DEVICE double* alpha(int frame) const {
    return workspace + int64_t{frame % span} * states;
  }
  HEADROOM_DEVICE double* beta(int frame) const {
    return workspace + int64_t{span + frame % 2} * states;
  }
  HEADROOM_DEVICE int32_t* links() const {
    return reinterpret_cast<int32_t*>(workspace + int64_t{span + 2} * states);
  }

  // Alpha for the span that begins at `first`, from its checkpoint.
  HEADROOM_DEVICE void run_alpha(const LongTeam& team, int first) const {
    for (int frame = first; frame < smaller(first + span, frames); ++frame) {
      const double* before = frame == first ? checkpoint(first) : alpha(frame - 1);
      double* now = alpha(frame);
      team.for_each(states, [&](int s) {
        LogSum<W> sum;
        sum.add(before[s]);
        if (s > 0) sum.add(before[s - 1]);
        if (can_skip_to(s)) sum.add(before[s - 2]);
        now[s] = sum.value() + log_probability(frame, s);
      });
      team.sync();
    }
  }

  // Runs the beta recursion backwards over a span, and overwrites alpha with the states'
  // occupancies. Here beta includes the log-probability of its own frame.
  HEADROOM_DEVICE void run_beta(const LongTeam& team, int first, double log_likelihood) const {
    for (int frame = smaller(first + span, frames) - 1; frame >= first; --frame) {
      const double* after = beta(frame + 1);
      team.for_each(states, [&](int s) {
        LogSum<W> sum;
        sum.add(after[s]);
        if (s + 1 < states) sum.add(after[s + 1]);
        if (s + 2 < states && can_skip_to(s + 2)) sum.add(after[s + 2]);
        const double rest = sum.value();
        beta(frame)[s] = rest + log_probability(frame, s);
        alpha(frame)[s] = exp_of(static_cast<W>(alpha(frame)[s] + rest - log_likelihood));
      });
      team.sync();
    }
  }

  // links[s] is the next state with the same output, or 0. Its bits are inverted unless s is the
  // first such state. One lane then sums each output's occupancy, in a fixed order.
  HEADROOM_DEVICE void link_equal_outputs(const LongTeam& team) const {
    team.for_each(states, [&](int s) {
      int next = s + 2;
      while (next < states && output(next) != output(s)) next += 2;
      int previous = s - 2;
      while (previous >= 0 && output(previous) != output(s)) previous -= 2;
      if (next >= states) next = 0;
      links()[s] = previous < 0 ? next : ~next;
    });
  }

  HEADROOM_DEVICE void subtract_occupancies(const LongTeam& team, int first, W weight,
                                            Pointer dlogits) const {
    team.for_each(smaller(span, frames - first) * states, [&](int i) {
      const int frame = first + i / states;
      const int state = i % states;
      if (links()[state] < 0) return;
      double occupancy = alpha(frame)[state];
      for (int s = links()[state]; s > 0; s = ~links()[s]) occupancy += alpha(frame)[s];
      dlogits.row<T>(first_frame + frame, ctc.outputs)[output(state)] =
          weight * (exp_of(log_probability(frame, state)) - static_cast<W>(occupancy));
    });
    team.sync();
  }
};

template <class T>
void compute(const Launcher& launch, const CtcForward& k) {
  using W = Wide<T>;
  const Ctc ctc = k.ctc;
  launch.rows(ctc.frames.rows, ctc.outputs, [=] HEADROOM_DEVICE(const Team& team, int frame) {
    const T* z = ctc.logits.row<T>(frame, ctc.outputs);
    const W top = team.max(ctc.outputs, [&](int c) -> W { return z[c]; });
    const W total = team.sum(ctc.outputs, [&](int c) { return exp_of(z[c] - top); });
    team.once([&] { ctc.normalizers.as<W>()[frame] = top + log_of(total); });
  });
  launch.long_rows(ctc.frames.utterances, [=] HEADROOM_DEVICE(const LongTeam& team, int utterance) {
    const Lattice<T> lattice(ctc, utterance);
    for (int first = 0; first < lattice.frames; first += lattice.span) {
      // Before the first frame, every path is in state 0.
      team.for_each(lattice.states, [&](int s) {
        lattice.checkpoint(first)[s] = first > 0 ? lattice.alpha(first - 1)[s]
                                       : s       ? kImpossible
                                                 : 0;
      });
      team.sync();
      lattice.run_alpha(team, first);
    }
    team.once([&] {
      const double* last = lattice.alpha(lattice.frames - 1);
      LogSum<W> sum;
      for (int s = larger(lattice.states - 2, 0); s < lattice.states; ++s) sum.add(last[s]);
      ctc.log_likelihoods[utterance] = sum.value();
      k.losses.as<W>()[utterance] = static_cast<W>(-sum.value());
    });
  });
}

template <class T>
void compute(const Launcher& launch, const CtcBackward& k) {
  using W = Wide<T>;
  const Ctc ctc = k.ctc;
  launch.rows(ctc.frames.rows, ctc.outputs, [=] HEADROOM_DEVICE(const Team& team, int frame) {
    const int utterance = ctc.frames.owners[frame];
    const bool possible = ctc.log_likelihoods[utterance] != kImpossible;
    const W weight = possible ? k.dlosses.as<W>()[utterance] : 0;
    const W normalizer = ctc.normalizers.as<W>()[frame];
    const T* z = ctc.logits.row<T>(frame, ctc.outputs);
    T* dz = k.dlogits.row<T>(frame, ctc.outputs);
    team.for_each(ctc.outputs, [&](int c) { dz[c] = weight * exp_of(z[c] - normalizer); });
  });
  launch.long_rows(ctc.frames.utterances, [=] HEADROOM_DEVICE(const LongTeam& team, int utterance) {
    const double log_likelihood = ctc.log_likelihoods[utterance];
    if (log_likelihood == kImpossible) return;
    const Lattice<T> lattice(ctc, utterance);
    lattice.link_equal_outputs(team);
    // After the last frame, every path is in the last state.
    team.for_each(lattice.states, [&](int s) {
      lattice.beta(lattice.frames)[s] = s == lattice.states - 1 ? 0 : kImpossible;
    });
    const int last = (lattice.frames - 1) / lattice.span * lattice.span;
    for (int first = last; first >= 0; first -= lattice.span) {
      lattice.run_alpha(team, first);
      lattice.run_beta(team, first, log_likelihood);
      lattice.subtract_occupancies(team, first, k.dlosses.as<W>()[utterance], k.dlogits);
    }
  });
}

}  // namespace

HEADROOM_KERNEL(CtcForward);
HEADROOM_KERNEL(CtcBackward);

}  // namespace headroom::kernels
