#pragma once

#include "kernels/launch/zip.h"

namespace headroom::kernels {

// A team of many lanes that take columns in turn. `Lanes` has index(), count(), sync() and
// exchange(value, mask): a warp or a thread block.
template <class Lanes>
struct StridedTeam {
  // How many columns one team sums: kSlab when there are many rows, and kThinSlab when there are
  // few.
  static constexpr int kSlab = 32, kThinSlab = 4;

  Lanes lanes;

  HEADROOM_DEVICE void sync() const { lanes.sync(); }

  template <class Body>
  HEADROOM_DEVICE void once(const Body& body) const {
    if (lanes.index() == 0) body();
  }

  template <class Body>
  HEADROOM_DEVICE void for_each(int count, const Body& body) const {
    share_out(count, body, [](const auto& call) { call(); });
  }

  template <class Term>
  HEADROOM_DEVICE auto sum(int count, const Term& term) const {
    decltype(term(0)) total = 0;
    share_out(count, term, [&](const auto& call) { total += call(); });
    for (int mask = lanes.count() / 2; mask > 0; mask /= 2) total += lanes.exchange(total, mask);
    return total;
  }

  template <class Term>
  HEADROOM_DEVICE auto max(int count, const Term& term) const {
    decltype(term(0)) best = kImpossible;
    share_out(count, term, [&](const auto& call) { best = larger(best, call()); });
    for (int mask = lanes.count() / 2; mask > 0; mask /= 2) {
      best = larger(best, lanes.exchange(best, mask));
    }
    return best;
  }

  // If there are too few columns to occupy every lane, the lanes also divide the rows among them.
  template <class Terms, class Finish>
  HEADROOM_DEVICE void sum_columns(IndexRange columns, IndexRange rows, const Terms& terms,
                                   const Finish& finish) const {
    using Result = decltype(terms(0)(0));
    constexpr int kPack = zipped::CommonPack<decltype(terms(0)), Finish>::kValue;
    int across = lanes.count();
    while (across > 1 && across / 2 * kPack >= columns.end - columns.first) across /= 2;
    const int down = lanes.index() / across;
    const int row_step = lanes.count() / across;
    for (int start = columns.first; start < columns.end; start += across * kPack) {
      const int first = start + lanes.index() % across * kPack;
      Result totals[kPack]{};
      for (int row = rows.first + down; row < rows.end; row += row_step) {
        zipped::visit_pack<kPack>(terms(row), first, columns.end, [&](int i, const auto& call) {
          const Result part = call();
          HEADROOM_UNROLL
          for (int n = 0; n < Result::kCount; ++n) totals[i].of[n] += part.of[n];
        });
      }
      for (int mask = across; mask < lanes.count(); mask *= 2) {
        HEADROOM_UNROLL
        for (int n = 0; n < kPack * Result::kCount; ++n) {
          auto& total = totals[n / Result::kCount].of[n % Result::kCount];
          total += lanes.exchange(total, mask);
        }
      }
      if (down > 0) continue;
      zipped::visit_pack<kPack>(finish, first, columns.end,
                                [&](int i, const auto& call) { call(totals[i]); });
    }
  }

 private:
  template <class Function, class Use>
  HEADROOM_DEVICE void share_out(int count, const Function& function, const Use& use) const {
    constexpr int kPack = zipped::CommonPack<Function>::kValue;
    for (int first = lanes.index() * kPack; first < count; first += lanes.count() * kPack)
      zipped::visit_pack<kPack>(function, first, count, [&](int, const auto& call) { use(call); });
  }
};

}  // namespace headroom::kernels
