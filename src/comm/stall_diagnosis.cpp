#include "comm/stall_diagnosis.h"

#include <algorithm>

#include "base/log.h"
#include "comm/collectives.h"

namespace headroom::comm {
namespace {

// A rank counts as silent after this many reporting intervals without a new report.
constexpr double kOverdue = 3.5;
// A round ends after reading this many lower ranks that are not yet known to be live or silent.
// This bounds the load on the file system.
constexpr int kMostUnknown = 16;

std::string place_of(const heartbeat::Snapshot& heartbeat) {
  return heartbeat.step > 0
             ? fmt::format("step {}, in {}", heartbeat.step, name_of(heartbeat.phase))
             : fmt::format("start-up, in {}", name_of(heartbeat.phase));
}

}  // namespace

Verdict verdict_on(int rank, const Status& status) {
  const heartbeat::Snapshot& heartbeat = status.heartbeat;
  const bool communicates = heartbeat.waiting || heartbeat.phase == heartbeat::Phase::kConnecting;
  return {rank,
          status.host,
          heartbeat.step,
          heartbeat.phase,
          fmt::format("{} ({}) has {} for {:.0f} s, at {}.{}{}",
                      rank < 0 ? "this process" : fmt::format("rank {}", rank), status.host,
                      heartbeat.waiting ? "had no answer from the other ranks" : "made no progress",
                      status.idle_seconds, place_of(heartbeat),
                      status.activity.empty() ? "" : fmt::format(" It is {}.", status.activity),
                      communicates ? fmt::format(" {}", kNetworkHints) : ""),
          !communicates};
}

StallDiagnosis::Life StallDiagnosis::observe(int rank, double now) {
  const double overdue = kOverdue * timing_.interval;
  const std::optional<Status> status = read_(rank);
  const auto [entry, is_new] = observed_.try_emplace(rank);
  Observation& seen = entry->second;
  // A first look tells nothing: the report may be from an earlier stall.
  if (is_new || now - seen.last_read > overdue) {
    seen = {.first_read = now};
  } else if (status && status->serial != seen.status.serial) {
    seen.heard = now;
  }
  seen.last_read = now;
  if (status) seen.status = *status;
  if (now - seen.heard.value_or(seen.first_read) > overdue) return Life::kSilent;
  return seen.heard ? Life::kLive : Life::kUnknown;
}

double StallDiagnosis::silence_of(int rank, double now) const {
  const Observation& seen = observed_.at(rank);
  return now - seen.heard.value_or(seen.first_read - timing_.quiet());
}

std::optional<Verdict> StallDiagnosis::examine(const Status& own, double now) {
  std::vector<int> silent;
  int unknown = 0;
  // After rank 0 come the lower ranks, nearest first. So if many are silent, only the live rank
  // just above them reads all their files.
  for (int turn = 0; turn < ranks_; ++turn) {
    const int rank = turn > 0 && turn < rank_ ? rank_ - turn : turn;
    if (rank == rank_) continue;
    const Life life = observe(rank, now);
    if (life == Life::kSilent) silent.push_back(rank);
    if (life == Life::kUnknown) ++unknown;
    if (rank < rank_ && (life == Life::kLive || unknown == kMostUnknown)) return std::nullopt;
  }
  if (unknown > 0) return std::nullopt;
  observed_[rank_].status = own;
  if (silent.empty()) return verdict_on_live();

  std::ranges::sort(silent);
  std::stable_sort(silent.begin(), silent.end(),
                   [&](int a, int b) { return silence_of(a, now) > silence_of(b, now); });
  Verdict verdict = verdict_on_silent(silent, own, now);
  if (silence_of(silent.front(), now) >= timing_.timeout) return verdict;
  // Warn early, since a launcher that has lost a rank kills the others long before the timeout.
  if (!std::exchange(warned_, true)) log::warn("{}", verdict.message);
  return std::nullopt;
}

Verdict StallDiagnosis::verdict_on_silent(const std::vector<int>& silent, const Status& own,
                                          double now) const {
  const int rank = silent.front();
  const std::string& host = observed_.at(rank).status.host;
  return {rank, host, own.heartbeat.step, own.heartbeat.phase,
          fmt::format("rank {} ({}) has been silent for {:.0f} s{}: it is stopped, dead or cut "
                      "off. Rank {} is at {}.",
                      rank, host, silence_of(rank, now),
                      silent.size() > 1 ? fmt::format(", like {} more", silent.size() - 1) : "",
                      rank_, place_of(own.heartbeat)),
          // Where most are silent, it is more likely this rank that is cut off.
          2 * std::ssize(silent) <= ranks_};
}

std::optional<Verdict> StallDiagnosis::verdict_on_live() const {
  bool all_stalled = true;
  int last = 0;
  int64_t most_posted = 0;
  for (const auto& [rank, seen] : observed_) {
    const Status& status = seen.status;
    const bool stalled = status.idle_seconds >= timing_.timeout;
    if (stalled && !status.heartbeat.waiting) return verdict_on(rank, status);
    all_stalled &= stalled;
    most_posted = std::max(most_posted, status.heartbeat.collectives);
    if (status.heartbeat.collectives < observed_.at(last).status.heartbeat.collectives) last = rank;
  }
  if (!all_stalled) return std::nullopt;
  const Status& status = observed_.at(last).status;
  Verdict verdict = verdict_on(last, status);
  verdict.message.insert(
      0, status.heartbeat.collectives < most_posted
             ? "all ranks wait, so a link has failed, and one is behind the others: "
             : "all ranks wait in the same collective, so a link has failed: ");
  return verdict;
}

}  // namespace headroom::comm
