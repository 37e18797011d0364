#include "kernels/nn/bypass.h"

#include "kernels/launch/group_sums.h"

namespace headroom::kernels {
namespace {

template <class T>
struct BypassRow {
  const T *before, *after, *shares;
  Wide<T> kept;

  HEADROOM_DEVICE BypassRow(const Bypass& b, int row)
      : before(b.before.row<T>(row, b.width)),
        after(b.after.row<T>(row, b.width)),
        shares(b.share.as<T>()),
        kept(b.kept ? b.kept.as<Wide<T>>()[b.rows.utterance(row)] : 1) {}

  HEADROOM_DEVICE Wide<T> share(int c) const { return kept * shares[c]; }
  HEADROOM_DEVICE Wide<T> change(int c) const { return Wide<T>{after[c]} - before[c]; }
};

template <class T>
void compute(const Launcher& launch, const BypassForward& k) {
  const int width = k.bypass.width;
  launch.rows(k.bypass.rows.rows(), width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const BypassRow<T> x(k.bypass, row);
    T* y = k.y.row<T>(row, width);
    team.for_each(width, [&](int c) { y[c] = x.before[c] + x.share(c) * x.change(c); });
  });
}

template <class T>
void compute(const Launcher& launch, const BypassBackward& k) {
  using Sum = Sums<Wide<T>, 1>;
  const int width = k.bypass.width;
  launch.rows(k.bypass.rows.rows(), width, [=] HEADROOM_DEVICE(const Team& team, int row) {
    const BypassRow<T> x(k.bypass, row);
    const T* dy = k.dy.row<T>(row, width);
    T* dbefore = k.dbefore.row<T>(row, width);
    T* dafter = k.dafter.row<T>(row, width);
    team.for_each(width, [&](int c) { dafter[c] = dy[c] * x.share(c); });
    const auto rest = [&](int c) { return dy[c] * (1 - x.share(c)); };
    if (k.accumulate)
      return team.for_each(width, [&](int c) { dbefore[c] = dbefore[c] + rest(c); });
    team.for_each(width, [&](int c) { dbefore[c] = rest(c); });
  });
  add_limited_gradient<T>(
      launch, k.bypass.rows, k.bypass.share, width, k.dshare, [=] HEADROOM_DEVICE(int, int row) {
        return [x = BypassRow<T>(k.bypass, row), dy = k.dy.row<T>(row, width)](int c) {
          return Sum{{x.kept * x.change(c) * dy[c]}};
        };
      });
}

}  // namespace

HEADROOM_KERNEL(BypassForward);
HEADROOM_KERNEL(BypassBackward);

}  // namespace headroom::kernels
