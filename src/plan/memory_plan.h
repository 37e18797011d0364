#pragma once

#include <map>
#include <string>
#include <vector>

#include "optim/optimizer.h"
#include "plan/config.h"
#include "plan/links.h"
#include "plan/packing.h"
#include "plan/workload.h"

namespace headroom::plan {

struct RankLimits {
  int64_t device;
  int64_t host;  // 0 where it is not known.
};

struct PlanRequest {
  const graph::ParameterSet& parameters;
  int frame_size;  // The number of floats that the loader gives for each frame.
  const Planner& planner;
  const Workload& workload;
  const MemoryConfig& memory;
  std::vector<RankLimits> ranks;
  double batch_seconds;
  int groups;  // 0 for a model without batch statistics, where each utterance stands alone.
  optim::OptimizerConfig optimizer;
  int64_t library_bytes = 0;           // See device_margin().
  const Card* card = &default_card();  // A GPU's plan is made by this card's speeds.
  Links links = Links{}.settled(*card);
  int64_t communicator_bytes = 0;  // What NCCL was measured to take, if it was.
};

struct RankPlan {
  RankLimits limits;
  int64_t weights, gradients, optimizer;  // Bytes on the device.
  int64_t workspace;  // The largest workspace of any op. It is part of the arena.
  int64_t margin;     // For the CUDA context, its libraries and NCCL.
  Budget arena;
  int64_t host;
  // These two describe a step that has the longest utterance.
  int micro_batches, recomputed_blocks;
  int64_t group_frames;    // The frames of the largest group of typical utterances that fits.
  double longest_seconds;  // The length of the longest utterance that would fit.
  // An estimate for a typical step on a GPU, without communication. It is 0 where there is none.
  double step_seconds;

  int64_t state() const { return weights + gradients + optimizer; }
  int64_t planned() const { return state() + arena.reserved; }
};

struct MemoryPlan {
  optim::StatePlacement placement;
  int prefetch = 2;        // Batches that the loader reads ahead.
  int loader_threads = 1;  // An upper limit.
  std::vector<RankPlan> ranks;
  // Bytes of host memory for a copy of a rank's part of a checkpoint. It is 0 if the host has no
  // room for the copy, and training then waits for each save.
  int64_t checkpoint_copy = 0;
  // The corpus indices, ascending, of utterances that may fit only on the ranks with most memory.
  std::vector<int64_t> demanding;
  // Augmentation varies an utterance's length from draw to draw. A `demanding` utterance fits on
  // any rank when it is drawn with at most this many frames.
  int easy_frames = 0;
  int padded_frames = 0;  // A shorter utterance costs as much as one of this length.

  // For each device limit, the largest micro-batch of a step that has the longest utterance. A
  // limit in which nothing fits has no entry.
  std::map<int64_t, graph::BatchShape> largest_batches;

  // Sentences for the user.
  std::string strategy;
  std::vector<std::string> warnings;
  std::string refusal;            // Empty if the plan fits.
  std::vector<int64_t> oversize;  // Utterances that no rank can take.
};

// Plans the fastest strategy that fits: see choose_strategy(). A GPU chooses between micro-batches
// and recomputation by their time.
MemoryPlan make_plan(const PlanRequest& request);

// The bytes that a rank needs on its device beyond the model's state and the arena. `library_bytes`
// is the memory that NCCL, cuDNN and loaded code were measured to have taken since the device was
// opened. A built-in estimate is used instead if it is larger.
int64_t device_margin(DeviceKind device, int ranks, int64_t library_bytes = 0);
// What a job takes beyond that margin if it has both groups and replicas, which need a communicator
// each.
int64_t second_communicator_bytes(DeviceKind device, int64_t measured);
// The part of device_margin() that is already in use once the device is open.
int64_t margin_at_start(DeviceKind device);

// Returns a table of each rank's memory, followed by the strategy.
std::string describe(const MemoryPlan& plan);

}  // namespace headroom::plan
