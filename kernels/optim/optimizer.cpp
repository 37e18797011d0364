#include "kernels/optim/optimizer.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// Rounds a master weight to T. For fp16 it clamps first, so that a large weight does not become
// infinite.
template <class T, class W>
HEADROOM_PORTABLE T copy_of(W master) {
  if constexpr (std::is_same_v<T, Fp16>)
    master = smaller(larger(master, -W{T::kLargest}), W{T::kLargest});
  return master;
}

// The sum of the 32-bit words that hold these values.
template <class... W>
HEADROOM_DEVICE uint32_t word_sum(W... values) {
  const auto of_one = [](auto value) {
    if constexpr (sizeof value == sizeof(uint32_t)) {
      uint32_t word = 0;
      memcpy(&word, &value, sizeof word);
      return word;
    } else {
      uint64_t bits = 0;
      memcpy(&bits, &value, sizeof bits);
      return static_cast<uint32_t>(bits + (bits >> 32));
    }
  };
  return (of_one(values) + ...);
}

// Runs `update` on each column of a row, and adds up the changes that it returns.
template <class Update>
HEADROOM_DEVICE void update_row(const Team& team, uint32_t* changes, int row, int count,
                                const Update& update) {
  if (changes == nullptr) return team.for_each(count, update);  // The compiler drops the sums.
  const uint32_t change = team.sum(count, update);
  team.once([&] { changes[row] += change; });
}

// Applies update_row() to a whole buffer, which it cuts into rows. `from(first)` returns the update
// function of the row that starts at element `first`.
template <class From>
void update_in_runs(const Launcher& launch, int64_t count, uint32_t* changes, From from) {
  constexpr int64_t kRun = 8 * kElementsForChange;
  launch.rows(ceil_div(count, kRun), kRun, [=] HEADROOM_DEVICE(const Team& team, int run) {
    update_row(team, changes, run, smaller(count - run * kRun, int64_t{kRun}), from(run * kRun));
  });
}

template <class T>
void compute(const Launcher& launch, const SumOfSquares& k) {
  const int64_t units = k.total() / SumOfSquares::kUnit;
  const int parts = k.partial_count();
  launch.rows(parts, k.total() / parts, [=] HEADROOM_DEVICE(const Team& team, int part) {
    // These count through the slices as if they lay end to end.
    int64_t next = units * part / parts * SumOfSquares::kUnit;
    const int64_t end = units * (part + 1) / parts * SumOfSquares::kUnit;
    T total = 0;
    while (next < end) {
      const int64_t slice = smaller<int64_t>(next / k.size, k.slices - 1),
                    within = next - slice * k.size;
      const bool is_last = slice == k.slices - 1;
      const T* values =
          k.values.as<T>() + (is_last ? k.last_first : k.first + slice * k.spacing) + within;
      const int64_t count = smaller(smaller<int64_t>(end - next, SumOfSquares::kRun),
                                    (is_last ? k.last_size : k.size) - within);
      total += team.sum(count, zip(values)([](int, T x) { return x * x; }));
      next += count;
    }
    team.once([&] { k.partials.as<T>()[part] = total; });
  });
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
  update_in_runs(launch, k.count, k.changes, [=] HEADROOM_DEVICE(int64_t first) {
    const auto rows = zip(k.gradient.as<W>() + first, in_out(k.momentum.as<W>() + first),
                          in_out(k.variance.as<W>() + first), in_out(k.master.as<W>() + first),
                          out(k.weights.as<T>() + first));
    return rows([=](int, W gradient, W& momentum, W& variance, W& master, T& weight) {
      const uint32_t before = word_sum(master, momentum, variance);
      gradient *= scale;
      momentum += share1 * (gradient - momentum);
      variance += share2 * (gradient * gradient - variance);
      master = master * kept - step * momentum / (sqrt_of(variance * debias) + epsilon);
      weight = copy_of<T>(master);
      return word_sum(master, momentum, variance) - before;
    });
  });
}

constexpr int kRow = FlatTensors::kRow;
static_assert(kRow >= kElementsForChange);

// Gives each tensor's rows within a range of the flat buffer, counted from the start of that range.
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
        return [x = k.values.row<T>(row, kRow)](int c) { return Sum{{W{x[c]} * x[c]}}; };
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
        update_row(team, k.changes, row, kRow, [&](int c) {
          W& master = k.master.row<W>(row, kRow)[c];
          W& momentum = k.momentum.row<W>(row, kRow)[c];
          const uint32_t before = word_sum(master, momentum);
          momentum = beta * momentum + factor * k.gradient.row<W>(row, kRow)[c] + decay * master;
          master -= rate * momentum;
          k.weights.row<T>(row, kRow)[c] = copy_of<T>(master);
          return word_sum(master, momentum) - before;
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
        update_row(team, k.changes, row, kRow, [&](int c) {
          const W gradient = k.gradient.row<W>(row, kRow)[c] * scale;
          W& master = k.master.row<W>(row, kRow)[c];
          W& momentum = k.momentum.row<W>(row, kRow)[c];
          W& variance = k.variance.row<W>(row, kRow)[c];
          const uint32_t before = word_sum(master, momentum, variance);
          variance += share2 * (gradient * gradient - variance);
          const W change = step.growth * master -
                           rate * step.size * gradient / (sqrt_of(variance * debias) + epsilon);
          momentum += share1 * (change - momentum);
          const W updated = smaller<W>(larger<W>(master + momentum, -step.limit), step.limit);
          master = updated;
          k.weights.row<T>(row, kRow)[c] = copy_of<T>(updated);
          return word_sum(updated, momentum, variance) - before;
        });
      });
}

template <class T>
void compute(const Launcher& launch, const MoveAverage& k) {
  const T share = k.share;
  update_in_runs(launch, k.count, k.changes, [=] HEADROOM_DEVICE(int64_t first) {
    const auto rows = zip(k.values.as<T>() + first, in_out(k.average.as<T>() + first));
    return rows([=](int, T value, T& average) {
      const uint32_t before = word_sum(average);
      average += share * (value - average);
      return word_sum(average) - before;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const SwapAverage& k) {
  using W = Wide<T>;
  launch.elements(k.count, [=] HEADROOM_DEVICE(int64_t i) {
    const W average = k.average.as<W>()[i];
    k.average.as<W>()[i] = k.master.as<W>()[i];
    k.master.as<W>()[i] = average;
    k.weights.as<T>()[i] = copy_of<T>(average);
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
HEADROOM_WIDE_KERNEL(MoveAverage);
HEADROOM_KERNEL(SwapAverage);
HEADROOM_WIDE_KERNEL(UpdateRunningStatistics);

}  // namespace headroom::kernels
