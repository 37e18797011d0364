#pragma once

#include <memory>

#include "comm/world.h"
#include "device/device.h"
#include "formats/schema.h"

namespace headroom::comm {

struct PlacementConfig {
  enum class Hardware { kAuto, kCpu, kCuda };
  enum class Precision { kAuto, kFp32, kBf16, kFp16 };

  Hardware device = Hardware::kAuto;
  Precision precision = Precision::kAuto;
  int threads = 0;
  bool share_gpu = false;
  bool cudnn = true;
  bool kernel_overrides = true, kernel_tuning = true;
  bool tf32 = false;

  void declare(Schema& schema);
  void apply_to(Device& gpu) const;
  // The device that a run on this host would use, for commands that plan a run without starting it.
  DeviceKind expected_device() const;
  DType type_given(DType fastest) const;
  // For a run that is planned for this card. Refuses settings that the card cannot follow.
  DType type_on(const Card& card) const;
};

// What one rank computes on.
struct Placement {
  std::unique_ptr<Device> device;
  DType type;
  int threads;               // This rank's share of the cores.
  int sharers;               // Ranks that draw on the device's memory, this one included.
  bool shares_gpus = false;  // Some ranks of the job have the same card.
  std::string card;          // Identifies the GPU on its host, for messages.
  // The GPU's free bytes, measured once all ranks have opened their GPUs.
  int64_t free_at_start = 0;
};

// Collective. Each rank opens the GPU that its local rank selects. Call this before any other CUDA
// call.
Placement place(const World& world, const PlacementConfig& config);

// Collective. This rank's allowed cores, divided among the ranks that may also run on them.
int share_of_cores(const World& world, const PlacementConfig& config);

}  // namespace headroom::comm
