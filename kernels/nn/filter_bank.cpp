#include "kernels/nn/filter_bank.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// Each team dithers one hop of samples. The team of an utterance's last frame takes all the rest.
template <class T>
void compute(const Launcher& launch, const Dither& k) {
  const Waveforms all = k.waveforms;
  launch.rows(all.frames.rows, 16 * k.hop, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = all.frames.place(row);
    const Clip clip = all.clips[place.utterance];
    const RandomKey key{uint64_t{clip.key_high} << 32 | clip.key_low};
    const int first = place.position * k.hop;
    const int end = place.position + 1 < place.length ? first + k.hop : clip.samples;
    const int start = all.offsets[place.utterance] + first;
    team.for_each(end - first, [&](int n) {
      k.dithered[start + n] = all.samples[start + n] + k.deviation * key.normal(first + n);
    });
  });
}

struct Signal {
  const float* samples;
  int count;

  HEADROOM_PORTABLE bool has(int n) const { return n >= 0 && n < count; }
  HEADROOM_PORTABLE float padded(int n) const { return has(n) ? samples[n] : 0; }
  HEADROOM_PORTABLE float mirrored(int n) const {
    if (has(n)) return samples[n];
    n = (n % (2 * count) + 2 * count) % (2 * count);
    return samples[n < count ? n : 2 * count - 1 - n];
  }
};

template <class T>
void compute(const Launcher& launch, const CutFrames& k) {
  const Waveforms all = k.waveforms;
  const Framing f = k.framing;
  launch.rows(k.rows, f.window, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = all.frames.place(k.first_row + row);
    const Signal x{all.samples + all.offsets[place.utterance], all.clips[place.utterance].samples};
    const int start = place.position * f.hop + f.origin;
    const T preemphasis = f.preemphasis;
    T* frame = k.frames.row<T>(row, f.window);
    if (!f.as_kaldi) {
      return team.for_each(f.window, [&](int n) {
        frame[n] =
            x.has(start + n) ? x.samples[start + n] - preemphasis * x.padded(start + n - 1) : 0;
      });
    }
    const auto sample = [&](int n) -> T { return x.mirrored(start + n); };
    const T mean = f.remove_dc ? team.sum(f.window, sample) / f.window : 0;
    team.for_each(f.window, [&](int n) {
      frame[n] = sample(n) - mean - preemphasis * (sample(larger(n - 1, 0)) - mean);
    });
  });
}

template <class T>
void compute(const Launcher& launch, const FourierBasis& k) {
  const int bins = k.fft_size / 2 + 1;
  launch.elements(int64_t{k.window_size} * bins, [=] HEADROOM_DEVICE(int64_t i) {
    const int64_t n = i / bins;
    const double angle = 2 * M_PI * static_cast<double>(n * (i % bins) % k.fft_size) / k.fft_size;
    k.basis.as<T>()[2 * i] = k.window[n] * cos(angle);
    k.basis.as<T>()[2 * i + 1] = k.window[n] * sin(angle);
  });
}

template <class T>
void compute(const Launcher& launch, const LogEnergies& k) {
  const MelFilters filters = k.filters;
  launch.rows(k.rows, k.stride, [=] HEADROOM_DEVICE(const Team& team, int row) {
    team.for_each(filters.count, [&](int m) {
      const T* bin = k.spectra.row<T>(row, k.stride) + 2 * filters.first_bins[m];
      T energy = 0;
      for (int i = filters.starts[m]; i < filters.starts[m + 1]; ++i, bin += 2)
        energy += filters.weights[i] * (bin[0] * bin[0] + bin[1] * bin[1]);
      k.features[int64_t{row} * filters.count + m] = log_of(larger<T>(energy + k.guard, k.least));
    });
  });
}

// The moments are doubles, because a nearly silent filter's deviation is about as small as the
// rounding error of its mean in float.
template <class T>
void compute(const Launcher& launch, const StandardizeFeatures& k) {
  using Sum = Sums<double, 1>;
  const Ragged frames = k.frames;
  const int columns = k.pooled ? 1 : k.width;
  const int fold = k.width / columns;
  const ColumnSumsShape shape{frames.utterances, frames.rows / frames.utterances * fold, columns};
  const auto rows_of = [=] HEADROOM_DEVICE(int i) {
    return IndexRange{frames.offsets[i] * fold, frames.offsets[i + 1] * fold};
  };
  const Pointer moments{k.moments};
  segment_column_sums<Sum>(
      launch, shape, rows_of,
      [=] HEADROOM_DEVICE(int, int row) {
        return [x = k.features + int64_t{row} * columns](int c) { return Sum{{x[c]}}; };
      },
      [=] HEADROOM_DEVICE(int i, int c, const Sum& sum) {
        moments.row<double>(2 * i, k.width)[c] = sum.of[0] / (frames.length(i) * fold);
      });
  segment_column_sums<Sum>(
      launch, shape, rows_of,
      [=] HEADROOM_DEVICE(int i, int row) {
        const double* mean = moments.row<double>(2 * i, k.width);
        return [x = k.features + int64_t{row} * columns, mean](int c) {
          return Sum{{(x[c] - mean[c]) * (x[c] - mean[c])}};
        };
      },
      [=] HEADROOM_DEVICE(int i, int c, const Sum& sum) {
        const double deviation = sqrt(sum.of[0] / larger(frames.length(i) * fold - 1, 1));
        moments.row<double>(2 * i + 1, k.width)[c] = 1 / (deviation + k.guard);
      });
  launch.rows(frames.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const double* mean = moments.row<double>(2 * frames.owners[row], k.width);
    float* x = k.features + int64_t{row} * k.width;
    team.for_each(k.width, [&](int c) {
      const int column = k.pooled ? 0 : c;
      x[c] = static_cast<float>((x[c] - mean[column]) * mean[k.width + column]);
    });
  });
}

}  // namespace

HEADROOM_WIDE_KERNEL(Dither);
HEADROOM_WIDE_KERNEL(CutFrames);
HEADROOM_WIDE_KERNEL(FourierBasis);
HEADROOM_WIDE_KERNEL(LogEnergies);
HEADROOM_WIDE_KERNEL(StandardizeFeatures);

}  // namespace headroom::kernels
