#pragma once

#include "kernels/elements.h"
#include "kernels/launch/target.h"
#include "kernels/pending_sums.h"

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

inline int wanted_chunks(const Launcher& launch, int rows) {
  return smaller(ceil_div(rows, 64), launch.queue.target == Target::kCuda ? 512 : 32);
}

// Cuts the rows of each of the `segments` into chunks, and gives each chunk's sums a row of
// `partials`.
template <class Result, class Range, class Terms>
void sum_chunks(const Launcher& launch, ColumnSumsShape shape, IndexRange segments, int chunks,
                Range range, Terms terms, typename Result::Value* partials) {
  using W = typename Result::Value;
  const int columns = shape.columns;
  const int slabs = ceil_div(columns, Team::kSlab);
  const int64_t partial_size = int64_t{Result::kCount} * columns;
  const int count = (segments.end - segments.first) * chunks;
  launch.queue.count_bytes(count * partial_size * sizeof(W));
  launch.rows(count * slabs, int64_t{smaller(columns, int{Team::kSlab})} * shape.rows / chunks,
              [=] HEADROOM_DEVICE(const Team& team, int task) {
                const int chunk = task / slabs % chunks;
                const int segment = segments.first + task / slabs / chunks;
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
  const int thin_slabs = ceil_div(columns, Team::kThinSlab);
  const int64_t partial_size = int64_t{Result::kCount} * columns;
  const int capacity = Queue::kScratchBytes / sizeof(W) / partial_size;
  if (capacity == 0) throw std::length_error("a tensor is too wide for the kernels' scratch");
  const int chunks =
      larger(1, smaller(wanted_chunks(launch, shape.rows), capacity / larger(shape.segments, 1)));
  W* const partials = launch.queue.scratch.as<W>();

  for (int first_segment = 0; first_segment < shape.segments; first_segment += capacity / chunks) {
    const int segments = smaller(capacity / chunks, shape.segments - first_segment);
    sum_chunks<Result>(launch, shape, {first_segment, first_segment + segments}, chunks, range,
                       terms, partials);
    launch.queue.count_bytes(segments * chunks * partial_size * sizeof(W));
    launch.rows(segments * thin_slabs, int64_t{smaller(columns, int{Team::kSlab})} * chunks,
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

// Adds the sums of `terms(0, row)(column)` to parameters' gradients, which have one of the Result's
// sums each. They may get them only later: see pending_sums.h.
template <class Result, class Terms>
void add_to_gradients(const Launcher& launch, int rows, int columns, Terms terms, Pointer first,
                      Pointer second = {}) {
  static_assert(Result::kCount <= 2);
  using W = typename Result::Value;
  const DType type = type_of<W>();
  const int chunks =
      larger(1, smaller(wanted_chunks(launch, rows),
                        most_chunks(launch.queue, type, area(Result::kCount, columns))));
  const Pointer partials = begin_sums(launch.queue, type, chunks,
                                      {{first, columns}, {second, (Result::kCount - 1) * columns}});
  sum_chunks<Result>(launch, {1, rows, columns}, {0, 1}, chunks, SameRows{rows}, terms,
                     partials.as<W>());
  end_sums(launch.queue);
}

}  // namespace headroom::kernels
