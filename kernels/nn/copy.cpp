#include "kernels/nn/copy.h"

#include "kernels/launch/column_sums.h"
#include "kernels/launch/runs.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const Copy& k) {
  in_runs(launch, k.count, [=] HEADROOM_DEVICE(int64_t first) {
    return zip(k.from.as<T>() + first, or_zeros<T>(k.accumulate ? k.to : Pointer{}, first, 1),
               out(k.to.as<T>() + first))(
        [](int, Wide<T> from, Wide<T> earlier, T& to) { to = earlier + from; });
  });
}

template <class T>
void compute(const Launcher& launch, const Narrow& k) {
  in_runs(launch, k.count, [=] HEADROOM_DEVICE(int64_t first) {
    return zip(k.from.as<Wide<T>>() + first,
               out(k.to.as<T>() + first))([](int, Wide<T> from, T& to) { to = from; });
  });
}

template <class T>
void compute(const Launcher& launch, const AddToWide& k) {
  in_runs(launch, k.count, [=] HEADROOM_DEVICE(int64_t first) {
    return zip(k.from.as<T>() + first, in_out(k.to.as<Wide<T>>() + first))(
        [](int, Wide<T> from, Wide<T>& to) { to += from; });
  });
}

template <class T>
void compute(const Launcher& launch, const CopyMatrix& k) {
  using W = Wide<T>;
  launch.rows(k.to.rows, k.to.columns, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const int present = row < k.from.rows ? k.from.columns : 0;
    const T* from = k.from.first.row<T>(row, k.from.stride);
    T* to = k.to.first.row<T>(row, k.to.stride);
    team.for_each(k.to.columns, [&](int c) {
      to[c] = (c < present ? W{from[c]} : W{0}) + (k.accumulate ? W{to[c]} : W{0});
    });
  });
}

template <class T>
void compute(const Launcher& launch, const ClearRanges& k) {
  constexpr int64_t kRun = ClearRanges::kRun;
  launch.rows(k.runs_before[k.count], kRun, [=] HEADROOM_DEVICE(const Team& team, int run) {
    int range = 0;
    for (int end = k.count; end - range > 1;) {
      const int middle = (range + end) / 2;
      (k.runs_before[middle] <= run ? range : end) = middle;
    }
    const int64_t done = (run - k.runs_before[range]) * kRun;
    team.for_each(
        smaller(k.sizes[range] - done, int64_t{kRun}),
        zip(out(k.buffer.as<T>() + k.firsts[range] + done))([](int, T& each) { each = 0; }));
  });
}

template <class T>
void compute(const Launcher& launch, const Transpose& k) {
  // A team takes a run of rows, so that one tall matrix still spreads over many teams.
  constexpr int kRun = Team::kSlab;
  const int runs = ceil_div(k.rows, kRun);
  const int64_t size = int64_t{k.rows} * k.columns;
  launch.rows(k.matrices * runs, size / runs, [=] HEADROOM_DEVICE(const Team& team, int task) {
    const int first = task % runs * kRun;
    const T* from = k.from.row<T>(task / runs, size) + int64_t{first} * k.columns;
    T* to = k.to.row<T>(task / runs, size) + first;
    const int count = smaller(k.rows - first, int{kRun});
    team.for_each(count * k.columns, [&](int i) {
      const int column = i / count;
      const int row = i % count;
      T& target = to[int64_t{column} * k.rows + row];
      const Wide<T> value = from[row * k.columns + column];
      target = k.accumulate ? target + value : value;
    });
  });
}

template <class T>
void compute(const Launcher& launch, const MoveRows& k) {
  launch.rows(k.rows, k.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const T* from = k.from.row<T>(k.scatter ? row : k.index[row], k.width);
    T* to = k.to.row<T>(k.scatter ? k.index[row] : row, k.width);
    team.for_each(k.width, zip(from, out(to))([](int, T source, T& target) { target = source; }));
  });
}

template <class T>
void compute(const Launcher& launch, const AddColumnSums& k) {
  using Sum = Sums<Wide<T>, 1>;
  add_to_gradients<Sum>(
      launch, k.rows, k.columns,
      [=] HEADROOM_DEVICE(int, int row) {
        return zip(k.matrix.row<T>(row, k.stride))([](int, Wide<T> each) { return Sum{{each}}; });
      },
      k.sums);
}

template <class T>
void compute(const Launcher& launch, const AddSegmentSums& k) {
  using Sum = Sums<T, 1>;
  column_sums<Sum>(
      launch, {k.segments, k.rows, k.columns},
      [=] HEADROOM_DEVICE(int segment, int row) {
        const T* x = k.matrices.row<T>(int64_t{segment} * k.rows + row, k.columns);
        return zip(x)([](int, T each) { return Sum{{each}}; });
      },
      [=] HEADROOM_DEVICE(int segment, int c, const Sum& sum) {
        k.sums.row<T>(segment, k.columns)[c] += sum.of[0];
      });
}

template <class T>
void compute(const Launcher& launch, const SumWords& k) {
  constexpr int kRun = SumWords::kRun;
  const int teams = smaller<int64_t>(ceil_div<int64_t>(k.count, kRun), SumWords::kTeams);
  launch.rows(teams, kRun, [=] HEADROOM_DEVICE(const Team& team, int part) {
    uint32_t total = 0;
    for (int64_t run = part; run * kRun < k.count; run += teams) {
      const uint32_t* words = k.words + run * kRun;
      total +=
          team.sum(smaller<int64_t>(k.count - run * kRun, kRun), [&](int i) { return words[i]; });
    }
    team.once([&] { k.sums[part] += total; });
  });
}

template <class T>
void compute(const Launcher& launch, const FindNonFinite& k) {
  using W = Wide<T>;
  constexpr int kRun = FindNonFinite::kRun;
  const int teams = k.teams();
  launch.rows(teams, kRun, [=] HEADROOM_DEVICE(const Team& team, int part) {
    W bad = 0;
    for (int64_t run = part; run * kRun < k.count; run += teams) {
      const T* values = k.values.row<T>(run, kRun);
      bad += team.sum(smaller<int64_t>(k.count - run * kRun, kRun), [&](int i) -> W {
        const W value = values[i];
        const W probe = k.allow_infinity ? value : value * 0;  // Infinity times 0 is NaN.
        return probe == probe ? 0 : 1;  // NOLINT(misc-redundant-expression): true unless NaN.
      });
    }
    team.once([&] { k.flags[part] = bad > 0 ? 1 : 0; });
  });
}

// A team owns an entry and looks for its rows: no atomics, so the order of the sum is fixed.
template <class T>
void compute(const Launcher& launch, const AddRowsByIndex& k) {
  launch.rows(k.entries, k.rows, [=] HEADROOM_DEVICE(const Team& team, int entry) {
    if (entry == k.frozen) return;
    Wide<T>* sum = k.table_gradient.row<Wide<T>>(entry, k.width);
    // Most runs of rows lack the entry, and the team's lanes can see that together.
    constexpr int kRun = 128;
    for (int first = 0; first < k.rows; first += kRun) {
      const int count = smaller(k.rows - first, int{kRun});
      if (team.sum(count, [&](int i) { return k.index[first + i] == entry ? 1 : 0; }) == 0)
        continue;
      for (int row = first; row < first + count; ++row) {
        if (k.index[row] != entry) continue;
        const T* gradient = k.gradient.row<T>(row, k.width);
        team.for_each(k.width, [&](int c) { sum[c] += gradient[c]; });
      }
    }
  });
}

}  // namespace

HEADROOM_KERNEL(Copy);
HEADROOM_KERNEL(Narrow);
HEADROOM_KERNEL(AddToWide);
HEADROOM_KERNEL(CopyMatrix);
HEADROOM_WIDE_KERNEL(ClearRanges);
HEADROOM_KERNEL(Transpose);
HEADROOM_KERNEL(MoveRows);
HEADROOM_KERNEL(AddColumnSums);
HEADROOM_WIDE_KERNEL(AddSegmentSums);
HEADROOM_WIDE_KERNEL(SumWords);
HEADROOM_KERNEL(FindNonFinite);
HEADROOM_KERNEL(AddRowsByIndex);

}  // namespace headroom::kernels
