#include "kernels/optimizer.h"

#include "kernels/launch/column_sums.h"
#include "kernels/launch/runs.h"

namespace headroom::kernels {
namespace {

// A master beyond fp16's range must not make its copy infinite.
template <class T, class W>
HEADROOM_PORTABLE T copy_of(W master) {
  if constexpr (std::is_same_v<T, Fp16>)
    master = smaller(larger(master, -W{T::kLargest}), W{T::kLargest});
  return master;
}

template <class T>
void compute(const Launcher& launch, const SumOfSquares& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  constexpr int kColumns = SumOfSquares::kPartials;
  column_sums<Sum>(
      launch, {1, static_cast<int>(k.count / kColumns), kColumns},
      [=] HEADROOM_DEVICE(int, int row) {
        return zip(k.values.row<T>(row, kColumns))([](int, W x) { return Sum{{x * x}}; });
      },
      [=] HEADROOM_DEVICE(int, int c, const Sum& sum) { k.partials.as<W>()[c] += sum.of[0]; });
}

template <class T>
void compute(const Launcher& launch, const AdamW& k) {
  using W = Wide<T>;
  const W scale = k.gradient_scale;
  const W share1 = 1 - k.beta1;
  const W share2 = 1 - k.beta2;
  const W epsilon = k.epsilon;
  const W kept = 1 - k.learning_rate * k.weight_decay;
  const W step = k.learning_rate / (1 - std::pow(k.beta1, k.update));
  const W debias = 1 / (1 - std::pow(k.beta2, k.update));
  in_runs(launch, k.count, [=] HEADROOM_DEVICE(int64_t first) {
    const auto rows = zip(k.gradient.as<W>() + first, in_out(k.momentum.as<W>() + first),
                          in_out(k.variance.as<W>() + first), in_out(k.master.as<W>() + first),
                          out(k.weights.as<T>() + first));
    return rows([=](int, W gradient, W& momentum, W& variance, W& master, T& weight) {
      gradient *= scale;
      momentum += share1 * (gradient - momentum);
      variance += share2 * (gradient * gradient - variance);
      master = master * kept - step * momentum / (sqrt_of(variance * debias) + epsilon);
      weight = copy_of<T>(master);
    });
  });
}

constexpr int kRow = FlatTensors::kRow;

// The part of each tensor that lies within so many rows, counted from the first of them.
struct TensorRows {
  FlatTensors tensors;
  int first, count;

  TensorRows(FlatTensors all, int64_t first_element, int64_t elements)
      : tensors(all),
        first(static_cast<int>(first_element / kRow)),
        count(static_cast<int>(elements / kRow)) {}
  ColumnSumsShape shape() const { return {tensors.count, ceil_div(count, tensors.count), kRow}; }
  HEADROOM_PORTABLE IndexRange operator()(int tensor) const {
    const int32_t* bounds = tensors.first_rows.as<int32_t>() + tensor;
    const int from = larger(bounds[0] - first, 0);
    return {from, larger(from, smaller(bounds[1] - first, count))};
  }
};

template <class T>
void compute(const Launcher& launch, const SquaresByTensor& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const TensorRows rows(k.tensors, k.first, k.count);
  segment_column_sums<Sum>(
      launch, rows.shape(), rows,
      [=] HEADROOM_DEVICE(int, int row) {
        return
            [x = k.values.row<T>(rows.first + row, kRow)](int c) { return Sum{{W{x[c]} * x[c]}}; };
      },
      [=] HEADROOM_DEVICE(int tensor, int c, const Sum& sum) {
        k.partials.row<W>(tensor, kRow)[c] += sum.of[0];
      });
}

template <class T>
void compute(const Launcher& launch, const FollowNorms& k) {
  using W = Wide<T>;
  const W scale = k.scale;
  const W share = 1 - k.beta;
  launch.rows(k.count, kRow, [=] HEADROOM_DEVICE(const Team& team, int tensor) {
    const W* partials = k.partials.row<W>(tensor, kRow);
    const W squares = scale * scale * team.sum(kRow, [&](int c) { return partials[c]; });
    team.once([&] {
      W& mean = k.means.as<W>()[tensor];
      mean += (mean == 0 ? 1 : share) * (squares - mean);
    });
  });
}

template <class T>
void compute(const Launcher& launch, const NovoGrad& k) {
  using W = Wide<T>;
  const W scale = k.gradient_scale;
  const W rate = k.learning_rate;
  const W beta = k.beta1;
  const W epsilon = k.epsilon;
  const W decay = k.weight_decay;
  launch.rows(
      static_cast<int>(k.count / kRow), kRow, [=] HEADROOM_DEVICE(const Team& team, int row) {
        const int tensor = k.tensors.owner_of(k.first / kRow + row);
        const W factor = scale / (sqrt_of(k.means.as<W>()[tensor]) + epsilon);
        team.for_each(kRow, [&](int c) {
          W& master = k.master.row<W>(row, kRow)[c];
          W& momentum = k.momentum.row<W>(row, kRow)[c];
          momentum = beta * momentum + factor * k.gradient.row<W>(row, kRow)[c] + decay * master;
          master -= rate * momentum;
          k.weights.row<T>(row, kRow)[c] = copy_of<T>(master);
        });
      });
}

template <class T>
void compute(const Launcher& launch, const ProductsByTensor& k) {
  using Sum = Sums<T, ProductsByTensor::kSums>;
  const TensorRows rows(k.tensors, k.first, k.count);
  segment_column_sums<Sum>(
      launch, rows.shape(), rows,
      [=] HEADROOM_DEVICE(int, int row) {
        return [g = k.gradient.row<T>(row, kRow), w = k.master.row<T>(row, kRow)](int c) {
          return Sum{{g[c] * g[c], g[c] * w[c], w[c] * w[c]}};
        };
      },
      [=] HEADROOM_DEVICE(int tensor, int c, const Sum& sum) {
        for (int n = 0; n < Sum::kCount; ++n)
          k.partials.row<T>(tensor * Sum::kCount + n, kRow)[c] += sum.of[n];
      });
}

template <class T>
void compute(const Launcher& launch, const SumPartials& k) {
  launch.rows(k.count, kRow, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* partials = k.partials.row<T>(row, kRow);
    const T sum = team.sum(kRow, [&](int c) { return partials[c]; });
    team.once([&] { k.sums[row] = sum; });
  });
}

template <class T>
void compute(const Launcher& launch, const ScaledAdam& k) {
  using W = Wide<T>;
  const W scale = k.gradient_scale;
  const W rate = k.learning_rate;
  const W share1 = 1 - k.beta1;
  const W share2 = 1 - k.beta2;
  const W epsilon = k.epsilon;
  const double bias = 1 - std::pow(k.beta2, k.update);
  const W debias = bias < 0.99 ? 1 / bias : 1;
  launch.rows(
      static_cast<int>(k.count / kRow), kRow, [=] HEADROOM_DEVICE(const Team& team, int row) {
        const ScaledAdam::Step step = k.steps[k.tensors.owner_of(k.first / kRow + row)];
        team.for_each(kRow, [&](int c) {
          const W gradient = k.gradient.row<W>(row, kRow)[c] * scale;
          W& master = k.master.row<W>(row, kRow)[c];
          W& momentum = k.momentum.row<W>(row, kRow)[c];
          W& variance = k.variance.row<W>(row, kRow)[c];
          variance += share2 * (gradient * gradient - variance);
          const W change = step.growth * master -
                           rate * step.size * gradient / (sqrt_of(variance * debias) + epsilon);
          momentum += share1 * (change - momentum);
          const W updated = smaller<W>(larger<W>(master + momentum, -step.limit), step.limit);
          master = updated;
          k.weights.row<T>(row, kRow)[c] = copy_of<T>(updated);
        });
      });
}

template <class T>
void compute(const Launcher& launch, const UpdateRunningStatistics& k) {
  launch.elements(k.count, [=] HEADROOM_DEVICE(int64_t i) {
    const T* tally = k.tallies.row<T>(i, 2);
    T& value = k.values.as<T>()[i];
    const T moved = value + k.momentum * (tally[0] / tally[1] - value);
    if (moved * 0 == 0) value = moved;  // Infinity times 0 is NaN.
  });
}

}  // namespace

HEADROOM_WIDE_KERNEL(SumOfSquares);
HEADROOM_KERNEL(AdamW);
HEADROOM_WIDE_KERNEL(SquaresByTensor);
HEADROOM_WIDE_KERNEL(FollowNorms);
HEADROOM_KERNEL(NovoGrad);
HEADROOM_WIDE_KERNEL(ProductsByTensor);
HEADROOM_WIDE_KERNEL(SumPartials);
HEADROOM_KERNEL(ScaledAdam);
HEADROOM_WIDE_KERNEL(UpdateRunningStatistics);

}  // namespace headroom::kernels
