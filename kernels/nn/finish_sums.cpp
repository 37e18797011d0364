#include "kernels/nn/finish_sums.h"

#include "kernels/launch/column_sums.h"

namespace headroom::kernels {
namespace {

// On a GPU, a narrow slab leaves more lanes to share the chunks.
constexpr int kColumns = Launcher::kTarget == Target::kCpu ? Team::kSlab : 8;

HEADROOM_PORTABLE int slabs_of(const PartialSums& sums) {
  return ceil_div(sums.count, int{kColumns});
}

template <class T>
void compute(const Launcher& launch, const FinishSums& k) {
  using Sum = Sums<T, 1>;
  int slabs = 0;
  for (int i = 0; i < k.count; ++i) slabs += slabs_of(k.sums[i]);
  launch.rows(
      slabs, int64_t{kColumns} * k.sums[0].chunks, [=] HEADROOM_DEVICE(const Team& team, int slab) {
        int index = 0;
        while (slab >= slabs_of(k.sums[index])) slab -= slabs_of(k.sums[index++]);
        const PartialSums own = k.sums[index];
        const int channels = own.count / own.taps;
        team.sum_columns(
            slab_of(slab, kColumns, own.count), {0, own.chunks},
            [&](int chunk) {
              return zip(own.partials.row<T>(chunk, own.stride))(
                  [](int, T each) { return Sum{{each}}; });
            },
            [&](int c, const Sum& sum) {
              own.gradient.as<T>()[own.taps == 1 ? c : c % channels * own.taps + c / channels] +=
                  sum.of[0];
            });
      });
}

}  // namespace

HEADROOM_WIDE_KERNEL(FinishSums);

}  // namespace headroom::kernels
