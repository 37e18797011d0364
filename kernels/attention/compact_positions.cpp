#include "kernels/attention/compact_positions.h"

#include "kernels/launch/target.h"

namespace headroom::kernels {
namespace {

template <class T>
void compute(const Launcher& launch, const CompactPositions& k) {
  constexpr double kTurn = 6.283185307179586;
  const double root = std::sqrt(k.width);
  launch.elements(int64_t{k.rows} * k.width, [=] HEADROOM_DEVICE(int64_t i) {
    const int column = static_cast<int>(i % k.width);
    const int64_t ahead = k.rows / 2 - i / k.width;
    const auto distance = static_cast<double>(ahead < 0 ? -ahead : ahead);
    const int harmonic = (ahead < 0 ? -1 : 1) * (column / 2 + 1);
    const double angle = harmonic * atan(kTurn / root * log1p(distance / root));
    const double code = column == k.width - 1 ? 1 : column % 2 == 0 ? cos(angle) : sin(angle);
    const bool kept = k.key.derive(ahead).uniform(column) >= k.dropout;
    k.table.as<T>()[i] = static_cast<Wide<T>>(kept ? code / (1 - k.dropout) : 0);
  });
}

}  // namespace

HEADROOM_KERNEL(CompactPositions);

}  // namespace headroom::kernels
