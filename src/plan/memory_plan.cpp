#include "plan/memory_plan.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"
#include "data/audio/audio.h"
#include "data/loader/loader.h"
#include "plan/largest_that.h"
#include "plan/pace.h"
#include "plan/strategy.h"

namespace headroom::plan {
namespace {

constexpr int kLoaderThreadsForGpu = 8;     // A run on the CPU keeps its cores for computing.
constexpr int64_t kNcclBytes = 400 * kMiB;  // For one communicator, as measured on an H100.

class PlanMaker {
 public:
  explicit PlanMaker(const PlanRequest& request)
      : request_(request),
        planner_(request.planner),
        platform_(planner_.platform()),
        ranks_(static_cast<int>(request.ranks.size())),
        survey_(request.workload.survey != nullptr ? *request.workload.survey
                                                   : Survey(request.workload)),
        partition_(std::make_unique<optim::Partition>(
            partition_for(request, roomiest_placement(request)))),
        step_frames_(std::llround(request.batch_seconds * request.workload.frames_per_second *
                                  survey_.typical_growth(request.workload))),
        group_frames_(request.groups > 0 ? step_frames_ / request.groups : 0) {
    const auto [low, high] = std::minmax_element(
        request.ranks.begin(), request.ranks.end(),
        [](const RankLimits& a, const RankLimits& b) { return a.device < b.device; });
    smallest_ = *low;
    largest_ = *high;
  }

  MemoryPlan make() {
    const FitCheck fit_check(request_.workload, survey_, planner_, arena_limit(largest_));
    longest_ = fit_check.longest.frames > 0 ? fit_check.longest : survey_.typical();
    plan_.oversize = fit_check.too_large;
    choose_placement();

    std::map<int64_t, RankPlan> by_limit;
    for (const RankLimits& limits : request_.ranks) {
      if (!by_limit.contains(limits.device)) by_limit[limits.device] = plan_rank(limits);
      plan_.ranks.push_back(by_limit[limits.device]);
      plan_.ranks.back().limits = limits;
    }
    check_device(fit_check);
    if (plan_.refusal.empty() && smallest_.device < largest_.device) find_demanding();
    plan_host();
    if (const Workload& workload = request_.workload; workload.lengthens()) {
      (plan_.refusal.empty() ? plan_.strategy : plan_.refusal) += fmt::format(
          " Lengths are the longest that augmentation can draw: {:.3g} times the recorded ones{}, "
          "up to {:.1f} s.",
          workload.growth, workload.silent_frames > 0 ? " and some silence" : "",
          seconds_of(survey_.longest.frames));
    }
    return std::move(plan_);
  }

 private:
  RankPlan state_of(RankLimits limits) const {
    return plan::state_of(request_, *partition_, limits);
  }

  int64_t arena_limit(RankLimits limits) const { return state_of(limits).arena.limit; }

  // Returns a group of `first` and enough typical utterances to reach `frames` frames.
  std::vector<UtteranceSize> group_with(UtteranceSize first, int64_t frames) const {
    const UtteranceSize typical = survey_.typical();
    std::vector<UtteranceSize> group(
        1 + ceil_div<int64_t>(std::max<int64_t>(frames - first.frames, 0), typical.frames),
        typical);
    group.front() = first;
    return group;
  }
  std::vector<UtteranceSize> typical_group() const {
    return group_with(survey_.typical(), group_frames_);
  }
  // The largest group to plan for. It has the longest utterance and more frames than the average,
  // because a step's last utterance runs past batch.seconds, and groups are only as even as whole
  // utterances allow.
  std::vector<UtteranceSize> hard_group() const {
    if (request_.groups == 0) return {longest_};
    return group_with(longest_, group_frames_ + std::max(longest_.frames / request_.groups,
                                                         survey_.typical().frames / 2));
  }

  Share typical_share() const {
    return {typical_group(), request_.groups > 0 ? ceil_div(request_.groups, ranks_)
                                                 : ceil_div<int64_t>(step_frames_ / ranks_ + 1,
                                                                     survey_.typical().frames)};
  }

  void choose_placement() {
    Strategy strategy = choose_strategy(
        request_,
        {smallest_, largest_, one_group(typical_group()), one_group(hard_group()),
         one_group(group_with(survey_.typical(), step_frames_ / ranks_)), typical_share(),
         [&](const optim::Partition& partition) { return host_bytes(partition) <= host_limit(); }});
    plan_.placement = strategy.placement;
    plan_.strategy = std::move(strategy.description);
    partition_ = std::make_unique<optim::Partition>(partition_for(request_, plan_.placement));
  }

  // Plans one rank by packing its share of a step that has hard_group(), as training would.
  RankPlan plan_rank(RankLimits limits) {
    RankPlan rank = state_of(limits);
    const int64_t limit = std::max<int64_t>(rank.arena.limit, 0);
    const auto fits = [&](const std::vector<UtteranceSize>& group) {
      return planner_.least_bytes(one_group(group)) <= limit;
    };
    const double rate = request_.workload.frames_per_second;
    rank.longest_seconds =
        static_cast<double>(
            largest_that(std::llround(data::kMaxAudioSeconds * rate),
                         [&](int64_t frames) { return fits({survey_.with_frames(frames)}); })) /
        rate;
    const UtteranceSize typical = survey_.typical();
    const auto room_for = [&](UtteranceSize size) {
      return size.frames * largest_that(step_frames_ / size.frames + 2, [&](int64_t count) {
               return fits(std::vector(count, size));
             });
    };
    // Utterances that augmentation has not lengthened have more tokens per frame, so that case is
    // checked too.
    const auto recorded =
        static_cast<int>(std::ceil(request_.workload.recorded_frames(typical.frames)));
    rank.group_frames = room_for(typical);
    if (recorded < typical.frames)
      rank.group_frames = std::min(rank.group_frames, room_for({recorded, typical.tokens}));

    std::deque<data::Utterance> utterances;
    std::vector<Group> groups;
    const Share share = typical_share();
    for (int64_t i = 0; i < share.groups; ++i) {
      Group& group = groups.emplace_back();
      for (const UtteranceSize& size : i == 0 ? hard_group() : typical_group()) {
        group.push_back(&utterances.emplace_back(
            data::Utterance{.tokens = std::vector<int32_t>(size.tokens), .frames = size.frames}));
      }
    }
    Pace pace;
    if (platform_.device == DeviceKind::kCuda) {
      pace = fastest_pace(planner_, *partition_, *request_.card, request_.links, share, limit);
      if (pace.seconds > 0)
        rank.step_seconds = pace.seconds + update_seconds(request_, *partition_);
    }
    const Packing packing = pack(planner_, groups, {limit, limit, pace.recomputed_blocks});
    rank.micro_batches = static_cast<int>(packing.batches.size());
    if (const PlannedBatch* largest = packing.largest())
      plan_.largest_batches[limits.device] = largest->batch.shape();
    for (const PlannedBatch& planned : packing.batches) {
      rank.workspace = std::max(rank.workspace, planned.layout.largest_workspace());
      rank.recomputed_blocks =
          std::max(rank.recomputed_blocks, planned.layout.program().options().recomputed_blocks);
    }
    // If the step fits in one micro-batch, the arena gets 1/16 more than it needs, so that a
    // slightly longer step still fits in one.
    const int64_t needed = rank.micro_batches == 1 ? packing.largest()->layout.bytes() : limit;
    rank.arena = {std::min(limit, needed + needed / 16), limit, pace.recomputed_blocks};
    return rank;
  }

  // Finds the utterances that the smallest rank may not fit. A shorter utterance can need more
  // memory than a longer one, so if augmentation varies the lengths, a quarter of the arena is kept
  // spare.
  void find_demanding() {
    const bool vary = request_.workload.lengths_vary;
    const int64_t limit = arena_limit(smallest_) - (vary ? arena_limit(smallest_) / 4 : 0);
    FitCheck fit_check(request_.workload, survey_, planner_, limit);
    plan_.demanding = std::move(fit_check.too_large);
    if (!vary || plan_.demanding.empty()) return;
    plan_.easy_frames = static_cast<int>(largest_that(survey_.bound.frames, [&](int64_t frames) {
      return planner_.least_bytes(
                 one_group({{static_cast<int>(frames), fit_check.too_large_tokens}})) <= limit;
    }));
  }

  double seconds_of(int64_t frames) const {
    return static_cast<double>(frames) / request_.workload.frames_per_second;
  }

  std::string list_oversize() const {
    constexpr size_t kListed = 20;
    std::vector<std::string> ids;
    for (size_t i = 0; i < std::min(plan_.oversize.size(), kListed); ++i) {
      ids.push_back(printable(request_.workload.id(plan_.oversize[i])));
    }
    if (plan_.oversize.size() > kListed) ids.emplace_back("and more, which `plan --json` lists");
    return join(ids, ", ");
  }

  void check_device(const FitCheck& fit_check) {
    const int64_t typical = planner_.least_bytes(one_group({survey_.typical()}));
    const double lost = share_of_audio(request_.workload, plan_.oversize);
    if (typical > arena_limit(smallest_) && smallest_.device < largest_.device) {
      refuse_shortfall(smallest_, typical, survey_.typical().frames, "a typical utterance");
    } else if (lost > request_.memory.max_skipped || typical > arena_limit(largest_)) {
      refuse_shortfall(largest_, planner_.least_bytes(one_group({survey_.longest})),
                       survey_.longest.frames, "the longest utterance");
      if (typical > arena_limit(largest_)) return;
      plan_.refusal +=
          fmt::format(" Or raise memory.max_skipped above {:.3f}, to go without these {}: {}.",
                      lost, plan_.oversize.size(), list_oversize());
    } else if (!plan_.oversize.empty()) {
      plan_.warnings.push_back(fmt::format(
          "{} utterances ({:.1f} s, {:.2f}% of the audio) {}: {}. "
          "Cut them shorter, or give a rank more memory.",
          plan_.oversize.size(), seconds_of(fit_check.too_large_frames), 100 * lost,
          request_.workload.lengthens() ? "do not fit at their longest, and will then be skipped"
                                        : "can never fit, and will be skipped",
          list_oversize()));
    }
    const int64_t room =
        std::max_element(plan_.ranks.begin(), plan_.ranks.end(), [](const auto& a, const auto& b) {
          return a.group_frames < b.group_frames;
        })->group_frames;
    if (plan_.refusal.empty() && room > 0 && room < group_frames_) {
      plan_.warnings.push_back(
          fmt::format("A group of {:.1f} s (the utterances that share batch statistics) does not "
                      "fit, so groups {} be split. batch.groups={} avoids that.",
                      seconds_of(group_frames_), request_.workload.lengths_vary ? "may" : "will",
                      round_up<int64_t>(step_frames_ / room + 1, ranks_)));
    }
    if (request_.groups % ranks_ != 0) {
      const int busiest = ceil_div(request_.groups, ranks_);
      plan_.warnings.push_back(fmt::format(
          "{} groups keep {} ranks only {:.0f}% busy, with {} idle. Set batch.groups to a "
          "multiple of {}.",
          request_.groups, ranks_, 100.0 * request_.groups / (busiest * ranks_),
          std::max(ranks_ - request_.groups, 0), ranks_));
    }
  }

  void refuse_shortfall(RankLimits limits, int64_t activations, int frames, std::string_view what) {
    const RankPlan rank = state_of(limits);
    const int64_t needed = rank.state() + rank.margin + activations;
    const MemoryConfig& memory = request_.memory;
    // The advice has some slack, since a shorter utterance can need more than a longer one.
    std::vector<std::string> forbidden;
    using Sharding = MemoryConfig::Sharding;
    if ((memory.sharding == Sharding::kOff || memory.sharding == Sharding::kOn) && ranks_ > 1)
      forbidden.emplace_back("memory.sharding");
    if (memory.recompute == Switch::kOff) forbidden.emplace_back("memory.recompute");
    if (memory.offload == Switch::kOff) forbidden.emplace_back("memory.offload");
    plan_.refusal = fmt::format(
        "nothing fits in {}: a rank is {} short. It needs {} for the model's state, {} of margin "
        "and {} for {} ({:.1f} s). It would fit with memory.device={}MiB.{}",
        format_bytes(limits.device), format_bytes(needed - limits.device),
        format_bytes(rank.state()), format_bytes(rank.margin), format_bytes(activations), what,
        seconds_of(frames), ceil_div(needed + activations / 3, kMiB),
        forbidden.empty() ? "" : " It needs less with " + join(forbidden, " and ") + " on auto.");
    if (memory.largest_group(ranks_) < ranks_)
      plan_.refusal += " It needs less with a larger memory.sharding_group.";
  }

  int64_t host_limit() const {
    int64_t limit = std::numeric_limits<int64_t>::max();
    for (const RankLimits& rank : request_.ranks) {
      if (rank.host > 0) limit = std::min(limit, rank.host);
    }
    return limit;
  }

  int64_t host_bytes() const { return host_bytes(*partition_); }

  int64_t host_bytes(const optim::Partition& partition) const {
    // The program and its libraries, with the pieces in which weights are loaded and saved.
    // cuBLASLt takes 160 MiB as it is loaded, even where there is no GPU.
    const int64_t process =
        platform_.device == DeviceKind::kCuda ? 2 * kGiB : (HEADROOM_HAS_CUDA ? 288 : 128) * kMiB;
    const int64_t batch = (step_frames_ / ranks_ + group_frames_ + survey_.longest.frames) *
                          request_.frame_size * int64_t{sizeof(float)};
    const int64_t transfers =
        platform_.device == DeviceKind::kCpu && ranks_ > 1
            ? 2 * comm::kMaxPendingMpi * partition.trained.largest() * int64_t{sizeof(float)}
            : 0;
    const int64_t scratch =
        plan_.loader_threads * data::Loader::scratch_bytes(request_.workload.waveform_samples);
    // The loader's batches have a quarter of slack each, and one more is staged for the device.
    return process + 16 * survey_.utterances + 8 * std::ssize(plan_.demanding) + scratch +
           (plan_.prefetch + 1) * batch * 5 / 4 + batch * planner_.views() + transfers +
           optim::Optimizer::bytes(partition, request_.optimizer, platform_.type).host +
           (is_narrow(platform_.type) ? frozen_share(partition) : 0);
  }

  // The bytes of the frozen weights that one rank saves. If the device holds them rounded to 16
  // bits, the host keeps the fp32 values.
  static int64_t frozen_share(const optim::Partition& partition) {
    if (partition.parameters.has_base()) return 0;
    return partition.frozen.part(0).count * int64_t{sizeof(float)};
  }

  // Reserves host memory for a copy of this rank's part of a checkpoint, if there is room. The copy
  // is in fp32, and holds the rank's share of the weights and moments, plus all state that is not
  // sharded.
  void plan_checkpoint_copy(int64_t limit) {
    const graph::ParameterSet& set = request_.parameters;
    const optim::OptimizerConfig& optimizer = request_.optimizer;
    const int64_t numbers =
        optim::Optimizer::slot_count(optimizer) * partition_->trained.part(0).count +
        (optimizer.average.is_on() ? 2 : 1) * set.statistics_size() +
        optim::Optimizer::whole_state_size(set, optimizer);
    const int64_t copy = numbers * int64_t{sizeof(float)} +
                         (is_narrow(platform_.type) ? 0 : frozen_share(*partition_));
    int64_t others = host_bytes();
    // On a CPU, the default device and host limits are shares of the same RAM.
    if (platform_.device == DeviceKind::kCpu && request_.memory.host.empty()) {
      for (const RankPlan& rank : plan_.ranks)
        others = std::max(others, host_bytes() + rank.planned());
    }
    if (others + copy <= limit) {
      plan_.checkpoint_copy = copy;
    } else {
      plan_.strategy += fmt::format(
          " Training waits for its checkpoints: the host is {} short of room for a copy.",
          format_bytes(others + copy - limit));
    }
  }

  void plan_host() {
    const int64_t limit = host_limit();
    if (platform_.device == DeviceKind::kCuda) plan_.loader_threads = kLoaderThreadsForGpu;
    if (host_bytes() > limit) plan_.prefetch = 1;
    while (host_bytes() > limit && plan_.loader_threads > 1) --plan_.loader_threads;
    plan_checkpoint_copy(limit);
    for (RankPlan& rank : plan_.ranks) rank.host = host_bytes() + plan_.checkpoint_copy;
    if (host_bytes() <= limit || !plan_.refusal.empty()) return;
    plan_.refusal = fmt::format(
        "a rank needs {} of host memory{}, which is {} more than its {}. It would fit with "
        "memory.host={}MiB; ask the scheduler for that much for each rank.",
        format_bytes(host_bytes()), plan_.placement.offloaded ? ", with the offloaded state" : "",
        format_bytes(host_bytes() - limit), format_bytes(limit), ceil_div(host_bytes(), kMiB));
  }

  const PlanRequest& request_;
  const Planner& planner_;
  graph::Platform platform_;
  int ranks_;
  Survey survey_;
  std::unique_ptr<optim::Partition> partition_;  // The roomiest one, until the strategy is chosen.
  int64_t step_frames_, group_frames_;
  RankLimits smallest_{}, largest_{};
  UtteranceSize longest_{};  // The longest utterance that fits.
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan make_plan(const PlanRequest& request) {
  constexpr double kMostSecondsForRank = 100'000;
  const double sharers = static_cast<double>(
      request.groups > 0 ? std::min<size_t>(request.groups, request.ranks.size())
                         : request.ranks.size());
  if (request.batch_seconds / sharers > kMostSecondsForRank) {
    refuse(
        "batch.seconds={} gives a rank more than {} s in a step. Lower it: it counts seconds, not "
        "frames or samples.",
        request.batch_seconds, kMostSecondsForRank);
  }
  return PlanMaker(request).make();
}

// The CUDA context as measured on an H100, plus cuBLASLt's workspace and the kernels' scratch.
int64_t margin_at_start(DeviceKind device) {
  return device == DeviceKind::kCuda ? (530 + 68) * kMiB : 0;
}

int64_t second_communicator_bytes(DeviceKind device, int64_t measured) {
  return device == DeviceKind::kCuda ? std::max(kNcclBytes, measured) : 0;
}

int64_t device_margin(DeviceKind device, int ranks, int64_t library_bytes) {
  if (device != DeviceKind::kCuda) return 0;
  // NCCL, and an estimate of the libraries' handles and code.
  const int64_t expected = (ranks > 1 ? kNcclBytes : 0) + 256 * kMiB;
  // A warm-up cannot load every kernel that cuBLASLt may pick later in the run.
  constexpr int64_t kLateCodeBytes = 128 * kMiB;
  return margin_at_start(device) + std::max(expected, library_bytes + kLateCodeBytes);
}

}  // namespace headroom::plan
