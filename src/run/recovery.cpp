#include "run/recovery.h"

#include <algorithm>

#include "base/log.h"
#include "base/outcome.h"
#include "base/units.h"

namespace headroom::run {
namespace {

using OnOom = plan::MemoryConfig::OnOom;

constexpr int64_t kFirstPatience = 20;
constexpr int64_t kLongestPatience = 5000;

}  // namespace

void Work::skip(const plan::Group& utterances) {
  for (const data::Utterance* utterance : utterances) {
    for (plan::Group& group : groups) {
      if (std::erase(group, utterance) > 0) skipped_seconds += utterance->seconds;
    }
  }
  std::erase_if(groups, [](const plan::Group& group) { return group.empty(); });
}

Incident too_large(const plan::Planner& planner, const plan::Group& group, std::string action,
                   std::string_view what) {
  const nn::MicroBatch batch = plan::batch_of({&group, 1});
  const int64_t bytes = planner.least_bytes(batch.shape());
  return {
      "oversize", std::move(action),
      fmt::format("{} needs {} of activations, more than this rank has", what, format_bytes(bytes)),
      batch, bytes};
}

Recovery::Recovery(Device& device, plan::Budget budget, OnOom policy)
    : arena_(device), full_(budget), budget_(budget), policy_(policy), patience_(kFirstPatience) {}

void Recovery::begin() {
  failed_ = tried_whole_groups_ = tried_single_utterances_ = false;
  if (!is_reduced() || ++calm_ <= patience_) return;
  // The wait doubles each time, so that a lasting shortage is probed less and less often.
  calm_ = 0;
  patience_ = std::min(2 * patience_, kLongestPatience);
  try {
    arena_.reserve(full_.reserved);
  } catch (const OutOfMemory&) {
    return;
  }
  budget_ = full_;
  log::warn("memory is back: the activation region has its {} again", format_bytes(full_.reserved));
}

void Recovery::prepare(const plan::Planner& planner, const Work& work, plan::Packing& packing,
                       const IncidentSink& report) {
  packing = plan::pack(planner, work.groups, budget_);
  // An earlier shortage must not split or skip this work's groups, so until the work itself has
  // failed, a group may use the full limit.
  if (is_reduced() && !failed_ && !(packing.split.empty() && packing.oversize.empty())) {
    packing = plan::pack(planner, work.groups,
                         {budget_.reserved, full_.limit, budget_.recomputed_blocks});
  }
  const plan::PlannedBatch* largest = packing.largest();
  if (largest == nullptr) return;
  const int64_t needed = largest->layout.bytes();
  try {
    if (arena_.bytes() == 0 && needed < budget_.reserved) arena_.reserve(budget_.reserved);
  } catch (const OutOfMemory& error) {
    budget_.reserved = needed;
    calm_ = 0;
    report({"oom", "retried",
            fmt::format("{}; reserving only {}", error.what(), format_bytes(needed)),
            largest->batch, error.bytes()});
  }
  arena_.reserve(needed);
}

Recovery::Outcome Recovery::attempt(const plan::Planner& planner, Work& work,
                                    plan::Packing& packing, const Compute& compute,
                                    const IncidentSink& report) {
  packing = {};
  const plan::PlannedBatch* running = nullptr;
  Incident incident{.kind = "oom"};
  bool is_certain = true;
  try {
    prepare(planner, work, packing, report);
    for (const plan::PlannedBatch& planned : packing.batches) {
      running = &planned;
      compute(planned, running == &packing.batches.back());
    }
    return Outcome::kDone;
  } catch (const OutOfMemory& error) {
    incident.message = error.what();
    incident.bytes = error.bytes();
    is_certain = error.is_certain();
  } catch (const std::bad_alloc&) {
    incident.message = "the host ran out of memory";
  }
  return recover(planner, work, running != nullptr ? running : packing.largest(), incident,
                 is_certain, report);
}

Recovery::Outcome Recovery::recover(const plan::Planner& planner, Work& work,
                                    const plan::PlannedBatch* failed, Incident incident,
                                    bool is_certain, const IncidentSink& report) {
  failed_ = true;
  calm_ = 0;
  arena_.release_when_idle();
  incident.batch = failed != nullptr ? failed->batch : plan::batch_of(work.groups);
  const int64_t failed_bytes = failed != nullptr ? failed->layout.bytes() : budget_.reserved;
  if (incident.bytes == 0) incident.bytes = failed_bytes;
  incident.message += fmt::format(", in a micro-batch planned at {}", format_bytes(failed_bytes));

  const OnOom policy = is_certain ? policy_ : OnOom::kRetry;
  if (policy == OnOom::kStop) {
    incident.action = "stopped";
  } else if (policy == OnOom::kRetry && shrink(planner, work, failed_bytes)) {
    incident.action = "retried";
    incident.message += fmt::format("; the arena is cut to {}", format_bytes(budget_.limit));
  } else if (!is_certain) {
    throw HostError(ExitStatus::kFault,
                    incident.message +
                        ". A smaller arena did not help. See what else uses the card, and run "
                        "`headroom selftest` on this machine.");
  } else {
    incident.action = "skipped";
    work.skip(incident.batch.utterances);
    tried_single_utterances_ = false;  // What is left may fit in less.
  }
  report(incident);
  return policy == OnOom::kStop ? Outcome::kStop : Outcome::kAgain;
}

bool Recovery::shrink(const plan::Planner& planner, const Work& work, int64_t failed_bytes) {
  if (tried_single_utterances_) return false;
  int64_t floor = 0;
  const auto keep_room_for = [&](const plan::Group& group) {
    const int64_t bytes = planner.least_bytes(plan::batch_of({&group, 1}).shape());
    if (bytes <= full_.limit) floor = std::max(floor, bytes);
    return bytes <= full_.limit;
  };
  for (const plan::Group& group : work.groups) {
    if (!tried_whole_groups_ && keep_room_for(group)) continue;
    for (const data::Utterance* utterance : group) keep_room_for({utterance});
  }
  budget_.limit = std::max(failed_bytes * 3 / 5, floor);
  budget_.reserved = std::min(budget_.reserved, budget_.limit);
  if (budget_.limit == floor)
    (tried_whole_groups_ ? tried_single_utterances_ : tried_whole_groups_) = true;
  return true;
}

}  // namespace headroom::run
