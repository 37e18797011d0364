#pragma once

#include <map>
#include <string>
#include <vector>

#include "optim/optimizer.h"
#include "plan/config.h"
#include "plan/packing.h"
#include "plan/workload.h"

namespace headroom::plan {

struct RankLimits {
  int64_t device;
  int64_t host;  // 0 where it is not known.
};

struct PlanRequest {
  const graph::ParameterSet& parameters;
  int frame_size;  // The floats that the loader gives for a frame.
  const Planner& planner;
  const Workload& workload;
  const MemoryConfig& memory;
  std::vector<RankLimits> ranks;
  double batch_seconds;
  int groups;  // 0 for a model without batch statistics, where each utterance stands alone.
  optim::OptimizerConfig optimizer;
  int64_t library_bytes = 0;  // As in device_margin.
};

struct RankPlan {
  RankLimits limits;
  int64_t weights, gradients, optimizer;  // On the device.
  int64_t workspace;                      // The part of the arena that is one op's at its largest.
  int64_t margin;                         // For the CUDA context, its libraries and NCCL.
  Budget arena;
  int64_t host;
  int micro_batches, recomputed_blocks;  // In a step with the longest utterance.
  int64_t group_frames;                  // Of the largest typical group that fits.
  double longest_seconds;                // Of an utterance that fits.

  int64_t state() const { return weights + gradients + optimizer; }
  int64_t planned() const { return state() + arena.reserved; }
};

struct MemoryPlan {
  optim::StatePlacement placement;
  int prefetch = 2;        // Batches that the loader reads ahead.
  int loader_threads = 1;  // At most.
  std::vector<RankPlan> ranks;
  // Host memory for a rank's part of a checkpoint; 0 where there is no room, and saves block.
  int64_t checkpoint_copy = 0;
  // Utterances that only the ranks with most memory can take, ascending.
  std::vector<int64_t> demanding;
  int easy_frames = 0;  // Any rank can take a visit to one of them that is drawn no longer.

  // By a rank's device limit: the largest micro-batch of such a step, where one fits.
  std::map<int64_t, graph::BatchShape> largest_batches;

  // Sentences for the user.
  std::string strategy;
  std::vector<std::string> warnings;
  std::string refusal;            // Empty if the plan fits.
  std::vector<int64_t> oversize;  // Utterances that no rank can take.
};

// The fastest strategy that fits: more micro-batches, then sharding, recomputation and offload.
MemoryPlan make_plan(const PlanRequest& request);

// What a rank needs on its device beyond state and arena. `library_bytes` is what NCCL, cuDNN and
// loaded code were measured to have taken since the device was opened; an estimate serves where it
// is larger.
int64_t device_margin(DeviceKind device, int ranks, int64_t library_bytes = 0);
// The part of it that is gone once the device is open.
int64_t margin_at_start(DeviceKind device);

// A table by rank, and the strategy.
std::string describe(const MemoryPlan& plan);

}  // namespace headroom::plan
