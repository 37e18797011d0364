#include "kernels/conv/chunk_edges.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const ScaleChunkEdges& k) {
  using W = Wide<T>;
  const ChunkEdges shape = k.shape;
  launch.rows(shape.frames.rows, shape.width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const Ragged::Place place = shape.frames.place(row);
    const int size = shape.chunk > 0 ? shape.chunk : place.length;
    const int from_left = place.position % size, from_right = shape.reach - size + from_left;
    const W near_left = from_left < shape.reach ? 1 : 0, near_right = from_right >= 0 ? 1 : 0;
    const auto rows = zip(k.edges.row<T>(smaller(from_left, shape.reach - 1), shape.width),
                          k.edges.row<T>(shape.reach + larger(from_right, 0), shape.width),
                          k.x.row<T>(row, shape.width), out(k.y.row<T>(row, shape.width)));
    team.for_each(shape.width, rows([=](int, W left, W right, W x, T& y) {
                    y = x * (1 + near_left * left + near_right * right);
                  }));
  });
}

// Each row of the factors is a segment, and each utterance gives it one term: the sum over its
// chunks.
template <class T>
void compute(const Launcher& launch, const ChunkEdgesGradient& k) {
  using W = Wide<T>;
  using Sum = Sums<W, 1>;
  const ChunkEdges shape = k.shape;
  column_sums<Sum>(
      launch, {2 * shape.reach, shape.frames.utterances, shape.width},
      [=] HEADROOM_DEVICE(int factor, int utterance) {
        const int length = shape.frames.length(utterance);
        const int size = shape.chunk > 0 ? shape.chunk : length;
        const int place = factor < shape.reach ? factor : size + factor - 2 * shape.reach;
        const int first = place >= 0 && place < size ? place : length;
        const T* x = k.x.row<T>(shape.frames.offsets[utterance], shape.width);
        const T* dy = k.dy.row<T>(shape.frames.offsets[utterance], shape.width);
        return [=](int c) {
          W sum = 0;
          for (int64_t frame = first; frame < length; frame += size)
            sum += W{x[frame * shape.width + c]} * dy[frame * shape.width + c];
          return Sum{{sum}};
        };
      },
      [=] HEADROOM_DEVICE(int factor, int c, const Sum& sum) {
        k.dedges.row<W>(factor / shape.reach * shape.width + c,
                        shape.reach)[factor % shape.reach] += sum.of[0];
      });
}

}  // namespace

HEADROOM_KERNEL(ScaleChunkEdges);
HEADROOM_KERNEL(ChunkEdgesGradient);

}  // namespace headroom::kernels
