#include "comm/placement.h"

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/outcome.h"
#include "base/units.h"
#include "comm/gpu_seats.h"
#include "device/cpu/cpu_device.h"
#include "device/gpu.h"
#include "device/host.h"

namespace headroom::comm {
namespace {

using Hardware = PlacementConfig::Hardware;

int count_equal(const std::vector<std::string>& all, const std::string& mine) {
  return static_cast<int>(std::count(all.begin(), all.end(), mine));
}

std::vector<GpuSeat> gather_seats(const World& world, const VisibleGpus& gpus) {
  std::string identity;
  world.together([&] {
    if (gpus.count > 0) identity = gpu_identity(world.local_rank() % gpus.count);
  });
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::vector<std::string> hosts = world.gather(host::name());
  const std::vector<std::string> identities = world.gather(identity);
  const std::vector<std::string> masks = world.gather(std::string(mask != nullptr ? mask : ""));
  const std::vector<int> counts = world.gather(gpus.count);
  std::vector<GpuSeat> seats(world.size());
  for (int rank = 0; rank < world.size(); ++rank)
    seats[rank] = {hosts[rank], identities[rank], masks[rank], counts[rank]};
  return seats;
}

void place_on_gpu(const World& world, const PlacementConfig& config, const VisibleGpus& gpus,
                  const std::vector<GpuSeat>& seats, Placement& placement) {
  world.together([&] {
    if (gpus.count == 0) {
      const std::string message = fmt::format(
          "cannot use a GPU on {}: {}. Set device=cpu, or run where every rank has a GPU.",
          host::name(), gpus.why_none);
      if (!HEADROOM_HAS_CUDA) refuse("{}", message);  // No other host would do better.
      throw HostError(ExitStatus::kRefused, message);
    }
    placement.sharers = count_sharers(seats, world.rank(), config.share_gpu);
  });
  const int index = world.local_rank() % gpus.count;
  world.together([&] { placement.device = open_gpu(index); });
  config.apply_to(*placement.device);
  placement.shares_gpus = world.any(placement.sharers > 1);
  placement.card = fmt::format("GPU {} ({}, UUID {})", index, placement.device->name(),
                               seats[world.rank()].identity);
  world.together([&] { placement.free_at_start = placement.device->free_bytes(); });
}

// Refuses to fall back to the CPU on a host that has NVIDIA cards. Such a job would hold its GPUs
// idle for days, while its CPUs did the work.
void refuse_unusable_cards(const VisibleGpus& gpus) {
  if (!host::has_nvidia_cards()) return;
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  // An empty mask and "-1" are the usual ways to ask a CUDA program to run on the CPU.
  if (mask != nullptr && (*mask == '\0' || std::string_view(mask) == "-1")) return;
  const std::string message = fmt::format(
      "{} has NVIDIA cards, but headroom cannot use a GPU there: {}{}. Mend that, ask Slurm for "
      "--gpus-per-node, or set device=cpu to work on the CPU.",
      host::name(), gpus.why_none,
      mask != nullptr ? fmt::format(" (CUDA_VISIBLE_DEVICES is `{}`)", mask) : "");
  throw HostError(ExitStatus::kRefused, message);
}

}  // namespace

void PlacementConfig::declare(Schema& schema) {
  schema.add_choice("device", device, {"auto", "cpu", "cuda"},
                    "auto takes the CPU only on a host without NVIDIA cards");
  schema.add_choice("precision", precision, {"auto", "fp32", "bf16", "fp16"},
                    "auto is bf16 where the GPUs have it; a CPU only imitates 16 bits, slowly");
  schema.add("cudnn", cudnn, "Without it, a GPU runs plain kernels in place of cuDNN's");
  schema.add("kernel_overrides", kernel_overrides,
             "Whether a GPU uses the kernels that are written by hand for some shapes, or only the "
             "plain ones");
  schema.add("kernel_tuning", kernel_tuning,
             "Times kernels on the GPU before training, and keeps the fastest. Turn it off for "
             "runs that must repeat exactly");
  schema.add("tf32", tf32,
             "In fp32, lets a GPU's matrix products round their operands to 10 bits, which is "
             "several times as fast");
  schema.add("train.threads", threads, {0, 1024},
             "CPU threads of a rank; 0 is OMP_NUM_THREADS, or else its share of the cores");
  schema.add("cluster.share_gpu", share_gpu, "Lets ranks share a GPU, for rehearsals");
}

void PlacementConfig::apply_to(Device& gpu) const {
  for (const FastPath path : kFastPaths)
    gpu.use_of(path).allowed = path == FastPath::kOverride ? kernel_overrides : cudnn;
  gpu.allow_tf32(tf32);
}

DeviceKind PlacementConfig::expected_device() const {
  const bool cuda =
      device == Hardware::kCuda || (device == Hardware::kAuto && visible_gpus().count > 0);
  return cuda ? DeviceKind::kCuda : DeviceKind::kCpu;
}

DType PlacementConfig::type_given(DType fastest) const {
  if (precision == Precision::kAuto) return fastest;
  if (precision == Precision::kFp16) return DType::kF16;
  return precision == Precision::kBf16 ? DType::kBf16 : DType::kF32;
}

DType PlacementConfig::type_on(const Card& card) const {
  if (device == Hardware::kCpu)
    refuse("--card plans for a GPU, and device is cpu. Leave one of them out.");
  const DType type = type_given(card.has_bf16() ? DType::kBf16 : DType::kF32);
  if (type == DType::kBf16 && !card.has_bf16())
    refuse("the {} has no bf16. Set precision=fp16 or fp32.", card.name);
  return type;
}

int share_of_cores(const World& world, const PlacementConfig& config) {
  const std::vector<int> cores = host::allowed_cores();
  const std::string first_core = fmt::format("{} {}", host::name(), cores.front());
  const int sharers = count_equal(world.gather(first_core), first_core);
  if (config.threads > 0) return config.threads;
  const int share = std::max(1, static_cast<int>(cores.size()) / sharers);
  const char* wanted = std::getenv("OMP_NUM_THREADS");
  return wanted != nullptr
             ? static_cast<int>(std::clamp<int64_t>(leading_integer(wanted), 1, share))
             : share;
}

Placement place(const World& world, const PlacementConfig& config) {
  Placement placement{.threads = share_of_cores(world, config), .sharers = world.local_size()};
  const VisibleGpus gpus = config.device == Hardware::kCpu ? VisibleGpus{} : visible_gpus();
  const std::vector<GpuSeat> seats = gather_seats(world, gpus);
  if (const std::string warning = hidden_gpus_warning(seats);
      !warning.empty() && config.device != Hardware::kCpu && world.leads()) {
    log::warn("{}", warning);
  }
  if (config.device == Hardware::kCuda ||
      std::any_of(seats.begin(), seats.end(),
                  [](const GpuSeat& seat) { return seat.visible > 0; })) {
    place_on_gpu(world, config, gpus, seats, placement);
  } else {
    world.together([&] {
      if (config.device == Hardware::kAuto) refuse_unusable_cards(gpus);
      placement.device = open_cpu(placement.threads);
    });
    if (config.device == Hardware::kAuto) log::info("using the CPU: {}", gpus.why_none);
  }

  const bool all_bf16 = !world.any(placement.device->fastest_type() != DType::kBf16);
  placement.type = config.type_given(all_bf16 ? DType::kBf16 : DType::kF32);
  world.together([&] {
    if (placement.device->supports(placement.type)) return;
    refuse("the {} has no bf16. Set precision=fp16 or fp32.", placement.device->name());
  });
  return placement;
}

}  // namespace headroom::comm
