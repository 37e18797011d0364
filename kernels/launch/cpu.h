#pragma once

#include "kernels/launch.h"
#include "kernels/launch/zip.h"

namespace headroom::kernels::cpu {

// On the CPU, a team is one thread, whose loops the compiler vectorises. target.h gives the
// contract.
struct Team {
  static constexpr int kSlab = 256, kThinSlab = kSlab;

  void sync() const {}

  template <class Body>
  void once(const Body& body) const {
    body();
  }

  template <class Body>
  void for_each(int count, const Body& body) const {
#pragma omp simd
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class Term>
  auto sum(int count, const Term& term) const {
    decltype(term(0)) total = 0;
#pragma omp simd reduction(+ : total)
    for (int i = 0; i < count; ++i) total += term(i);
    return total;
  }

  template <class Term>
  auto max(int count, const Term& term) const {
    decltype(term(0)) best = kImpossible;
#pragma omp simd reduction(max : best)
    for (int i = 0; i < count; ++i) best = larger(best, term(i));
    return best;
  }

  // Walks the rows for one slab of columns at a time, which is the cache-friendly order.
  template <class Terms, class Finish>
  void sum_columns(IndexRange columns, IndexRange rows, const Terms& terms,
                   const Finish& finish) const {
    using Result = decltype(terms(0)(0));
    for (int first = columns.first; first < columns.end; first += kSlab) {
      const int count = smaller(kSlab, columns.end - first);
      typename Result::Value totals[Result::kCount][kSlab];
      for (auto& total : totals) for_each(count, [&](int i) { total[i] = 0; });
      for (int row = rows.first; row < rows.end; ++row) {
        const auto term = terms(row);
        for_each(count, [&](int i) {
          const Result part = term(first + i);
          HEADROOM_UNROLL
          for (int n = 0; n < Result::kCount; ++n) totals[n][i] += part.of[n];
        });
      }
      for_each(count, [&](int i) {
        Result result;
        for (int n = 0; n < Result::kCount; ++n) result.of[n] = totals[n][i];
        finish(first + i, result);
      });
    }
  }
};

struct Launcher {
  static constexpr Target kTarget = Target::kCpu;

  // Waking the other threads costs about as much as processing this many elements.
  static constexpr int64_t kGrain = 16384;

  Queue queue;

  template <class Body>
  void rows(int count, int64_t width, const Body& body) const {
    if (is_only_counted(count)) return;
    const int parts = static_cast<int>(smaller<int64_t>(queue.threads, count * width / kGrain));
    if (parts <= 1) return run_rows(0, count, body);
#pragma omp parallel for num_threads(queue.threads) schedule(static, 1)
    for (int64_t part = 0; part < parts; ++part) {
      run_rows(count * part / parts, count * (part + 1) / parts, body);
    }
  }

  template <class Body>
  void long_rows(int count, const Body& body) const {
    if (is_only_counted(count)) return;
#pragma omp parallel for num_threads(queue.threads) schedule(dynamic)
    for (int row = 0; row < count; ++row) run_rows(row, row + 1, body);
  }

  template <class Body>
  void elements(int64_t count, const Body& body) const {
    constexpr int64_t kRun = 4096;
    rows(ceil_div(count, kRun), kRun, [count, body](const Team& team, int run) {
      const int64_t first = run * kRun;
      team.for_each(smaller(kRun, count - first), [&](int i) { body(first + i); });
    });
  }

 private:
  bool is_only_counted(int count) const {
    if (queue.tally != nullptr && count > 0) queue.count_launch();
    return queue.tally != nullptr;
  }

  // The body is copied and wholly inlined, so that its captures live in registers.
  template <class Body>
  [[gnu::flatten, gnu::noinline]] static void run_rows(int first, int end, const Body& shared) {
    const Body body = shared;
    for (int row = first; row < end; ++row) body(Team{}, row);
  }
};

}  // namespace headroom::kernels::cpu
