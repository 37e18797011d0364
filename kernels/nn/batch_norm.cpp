#include "kernels/nn/batch_norm.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

struct GroupFrames {
  Ragged frames, groups;

  HEADROOM_PORTABLE IndexRange operator()(int group) const {
    return {frames.offsets[groups.offsets[group]], frames.offsets[groups.offsets[group + 1]]};
  }
  HEADROOM_PORTABLE int count(int group) const { return (*this)(group).end - (*this)(group).first; }
  HEADROOM_PORTABLE int of_row(int row) const { return groups.owners[frames.owners[row]]; }
};

ColumnSumsShape by_group(const BatchNorm& norm) {
  return {norm.groups.utterances, norm.frames.rows / norm.groups.utterances, norm.width};
}

template <class W>
HEADROOM_DEVICE void set_moments(const BatchNorm& norm, int group, int c, W mean, W variance) {
  W* moments = norm.moments.row<W>(group, 3 * norm.width);
  moments[c] = mean;
  moments[norm.width + c] = 1 / sqrt_of(variance + norm.epsilon);
  moments[2 * norm.width + c] = variance;
}

// Zips a frame of x with its group's mean and inverse deviation, the weight, the bias, and the rows
// `others`.
template <class T, class... Others>
HEADROOM_DEVICE auto zip_frame(const BatchNorm& norm, int group, int row, Others... others) {
  const Wide<T>* mean = norm.moments.row<Wide<T>>(group, 3 * norm.width);
  return zip(norm.x.row<T>(row, norm.width), mean, mean + norm.width, norm.weight.as<T>(),
             norm.bias.as<T>(), others...);
}

template <class W>
HEADROOM_DEVICE W slope_at(bool silu, W affine) {
  return silu ? ActivationFunction<Activation::kSilu>{}.slope(affine) : 1;
}

// Two passes, because the mean of squares less the squared mean cancels badly.
template <class T>
void measure_groups(const Launcher& launch, const BatchNorm& norm) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const GroupFrames groups{norm.frames, norm.groups};
  segment_column_sums<Sum>(
      launch, by_group(norm), groups,
      [=] HEADROOM_DEVICE(int, int row) {
        return zip(norm.x.row<T>(row, norm.width))([](int, W x) { return Sum{{x}}; });
      },
      [=] HEADROOM_DEVICE(int group, int c, const Sum& sum) {
        norm.moments.row<W>(group, 3 * norm.width)[c] = sum.of[0] / groups.count(group);
      });
  segment_column_sums<Sum>(
      launch, by_group(norm), groups,
      [=] HEADROOM_DEVICE(int group, int row) {
        return zip(norm.x.row<T>(row, norm.width), norm.moments.row<W>(group, 3 * norm.width))(
            [](int, W x, W mean) { return Sum{{(x - mean) * (x - mean)}}; });
      },
      [=] HEADROOM_DEVICE(int group, int c, const Sum& sum) {
        const W mean = norm.moments.row<W>(group, 3 * norm.width)[c];
        set_moments<W>(norm, group, c, mean, sum.of[0] / groups.count(group));
      });
}

// Combines the moments of each group's tiles, as Chan et al. (1979) do.
template <class W>
void merge_tiles(const Launcher& launch, const BatchNormForward& k) {
  const BatchNorm norm = k.norm;
  launch.elements(area(norm.groups.utterances, norm.width), [=] HEADROOM_DEVICE(int64_t i) {
    const int group = static_cast<int>(i) / norm.width, c = static_cast<int>(i) % norm.width;
    W count = 0, mean = 0, squares = 0;
    for (int utterance = norm.groups.offsets[group]; utterance < norm.groups.offsets[group + 1];
         ++utterance) {
      const W* tile = k.tile_moments.row<W>(k.tiles.offsets[utterance], 2 * norm.width) + c;
      for (int left = norm.frames.length(utterance); left > 0;
           left -= kTileFrames, tile += 2 * norm.width) {
        const W frames = smaller(left, int{kTileFrames});
        const W gap = tile[0] - mean, share = frames * reciprocal(count + frames);
        mean += gap * share;
        squares += tile[norm.width] + gap * gap * count * share;
        count += frames;
      }
    }
    set_moments<W>(norm, group, c, mean, squares / count);
  });
}

template <class T>
void compute(const Launcher& launch, const BatchNormForward& k) {
  using W = Wide<T>;
  const BatchNorm norm = k.norm;
  const GroupFrames groups{norm.frames, norm.groups};
  if (norm.frozen) {
    launch.rows(
        norm.groups.utterances, norm.width, [=] HEADROOM_DEVICE(const Team& team, int group) {
          team.for_each(norm.width, [&](int c) {
            set_moments(norm, group, c, k.running_mean.as<W>()[c], k.running_variance.as<W>()[c]);
          });
        });
  } else if (k.tile_moments) {
    merge_tiles<W>(launch, k);
  } else {
    measure_groups<T>(launch, norm);
  }
  launch.rows(norm.frames.rows, norm.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const auto rows = zip_frame<T>(norm, groups.of_row(row), row, out(k.y.row<T>(row, norm.width)));
    team.for_each(norm.width, rows([&](int, W x, W mean, W scale, W weight, W bias, T& y) {
                    const W affine = (x - mean) * scale * weight + bias;
                    y = norm.silu ? affine * sigmoid(affine) : affine;
                  }));
  });
}

template <class T>
void compute(const Launcher& launch, const BatchNormBackward& k) {
  using W = Wide<T>;
  using Pair = Sums<W, 2>;
  const BatchNorm norm = k.norm;
  const int width = norm.width;
  const GroupFrames groups{norm.frames, norm.groups};
  segment_column_sums<Pair>(
      launch, by_group(norm), groups,
      [=] HEADROOM_DEVICE(int group, int row) {
        return zip_frame<T>(norm, group, row, k.dy.row<T>(row, width))(
            [silu = norm.silu](int, W x, W mean, W scale, W weight, W bias, W dy) {
              const W unit = (x - mean) * scale;
              const W daffine = dy * slope_at(silu, unit * weight + bias);
              return Pair{{daffine * unit, daffine}};
            });
      },
      [=] HEADROOM_DEVICE(int group, int c, const Pair& sums) {
        k.sums.row<W>(group, 2 * width)[c] = sums.of[0];
        k.sums.row<W>(group, 2 * width)[width + c] = sums.of[1];
      });
  launch.rows(k.dx ? norm.frames.rows : 0, width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const int group = groups.of_row(row);
    const W* sums = k.sums.row<W>(group, 2 * width);
    const W share = norm.frozen ? 0 : W{1} / groups.count(group);
    const auto rows = zip_frame<T>(norm, group, row, sums, sums + width, k.dy.row<T>(row, width),
                                   out(k.dx.row<T>(row, width)));
    team.for_each(width, rows([&](int, W x, W mean, W scale, W weight, W bias, W along, W total,
                                  W dy, T& dx) {
                    const W unit = (x - mean) * scale;
                    const W daffine = dy * slope_at(norm.silu, unit * weight + bias);
                    dx = (daffine - share * (along * unit + total)) * scale * weight;
                  }));
  });
  launch.elements(width, [=] HEADROOM_DEVICE(int64_t c) {
    // The sums stay in registers, so that no group's loads wait for the last group's stores.
    const bool tallies = !norm.frozen && k.mean_tally;
    W dweight = k.dweight.as<W>()[c], dbias = k.dbias.as<W>()[c];
    W mean[2] = {}, variance[2] = {};
    for (int i = 0; i < 2 && tallies; ++i) {
      mean[i] = k.mean_tally.row<W>(c, 2)[i];
      variance[i] = k.variance_tally.row<W>(c, 2)[i];
    }
    for (int group = 0; group < norm.groups.utterances; ++group) {
      const W* moments = norm.moments.row<W>(group, 3 * width);
      const W frames = groups.count(group);
      dweight += k.sums.row<W>(group, 2 * width)[c];
      dbias += k.sums.row<W>(group, 2 * width)[width + c];
      mean[0] += frames * moments[c];
      mean[1] += frames;
      // The ratio of these two is the pooled, unbiased variance.
      variance[0] += frames * moments[2 * width + c];
      variance[1] += frames - 1;
    }
    k.dweight.as<W>()[c] = dweight;
    k.dbias.as<W>()[c] = dbias;
    for (int i = 0; i < 2 && tallies; ++i) {
      k.mean_tally.row<W>(c, 2)[i] = mean[i];
      k.variance_tally.row<W>(c, 2)[i] = variance[i];
    }
  });
}

}  // namespace

HEADROOM_KERNEL(BatchNormForward);
HEADROOM_KERNEL(BatchNormBackward);

}  // namespace headroom::kernels
