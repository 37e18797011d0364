#pragma once

#include "kernels/launch/target.h"

namespace headroom::kernels {

struct ColumnSumsShape {
  int segments;
  // The rows of a typical segment. This only sets how finely segments are cut into chunks.
  int rows;
  int columns;
};

HEADROOM_PORTABLE IndexRange slab_of(int index, int width, int columns) {
  return {index * width, smaller((index + 1) * width, columns)};
}

// For each segment and column, sums `terms(segment, row)(column)` over the rows `range(segment)`,
// and hands the Result to `finish(segment, column, sums)`. Each term is taken exactly once. Chunks
// of rows go to separate teams and are then added in order, so the result is the same on every run
// and for any number of threads.
template <class Result, class Range, class Terms, class Finish>
void segment_column_sums(const Launcher& launch, ColumnSumsShape shape, Range range, Terms terms,
                         Finish finish) {
  using W = typename Result::Value;
  const int columns = shape.columns;
  const int slabs = ceil_div(columns, Team::kSlab);
  const int thin_slabs = ceil_div(columns, Team::kThinSlab);
  const int64_t partial_size = int64_t{Result::kCount} * columns;
  const int capacity = Queue::kScratchBytes / sizeof(W) / partial_size;
  if (capacity == 0) throw std::length_error("a tensor is too wide for the kernels' scratch");
  const int wanted = smaller(ceil_div(shape.rows, 64), int{Launcher::kMaxChunks});
  const int chunks = larger(1, smaller(wanted, capacity / larger(shape.segments, 1)));
  W* const partials = launch.queue.scratch.as<W>();

  for (int first_segment = 0; first_segment < shape.segments; first_segment += capacity / chunks) {
    const int segments = smaller(capacity / chunks, shape.segments - first_segment);
    const int64_t slab_width = smaller(columns, int{Team::kSlab});
    launch.rows(segments * chunks * slabs, slab_width * shape.rows / chunks,
                [=] HEADROOM_DEVICE(const Team& team, int task) {
                  const int chunk = task / slabs % chunks;
                  const int segment = first_segment + task / slabs / chunks;
                  const IndexRange rows = range(segment);
                  const auto cut = [&](int64_t at) {
                    return rows.first + static_cast<int>((rows.end - rows.first) * at / chunks);
                  };
                  W* const partial = partials + task / slabs * partial_size;
                  team.sum_columns(
                      slab_of(task % slabs, Team::kSlab, columns), {cut(chunk), cut(chunk + 1)},
                      [&](int row) { return terms(segment, row); },
                      [&](int c, const Result& sums) {
                        for (int n = 0; n < Result::kCount; ++n)
                          partial[n * columns + c] = sums.of[n];
                      });
                });
    launch.rows(segments * thin_slabs, slab_width * chunks,
                [=] HEADROOM_DEVICE(const Team& team, int task) {
                  const int segment = task / thin_slabs;
                  team.sum_columns(
                      slab_of(task % thin_slabs, Team::kThinSlab, columns),
                      {segment * chunks, (segment + 1) * chunks},
                      [&](int chunk) {
                        return [columns, partial = partials + chunk * partial_size](int c) {
                          Result sums;
                          for (int n = 0; n < Result::kCount; ++n)
                            sums.of[n] = partial[n * columns + c];
                          return sums;
                        };
                      },
                      [&](int c, const Result& sums) { finish(first_segment + segment, c, sums); });
                });
  }
}

struct SameRows {
  int count;
  HEADROOM_PORTABLE IndexRange operator()(int /*segment*/) const { return {0, count}; }
};

// Like segment_column_sums, but every segment covers the rows [0, shape.rows).
template <class Result, class Terms, class Finish>
void column_sums(const Launcher& launch, ColumnSumsShape shape, Terms terms, Finish finish) {
  segment_column_sums<Result>(launch, shape, SameRows{shape.rows}, terms, finish);
}

}  // namespace headroom::kernels
