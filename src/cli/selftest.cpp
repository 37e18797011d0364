#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/device_keys.h"
#include "comm/collectives.h"
#include "comm/watchdog.h"
#include "selftest/checks.h"
#include "selftest/override_cases.h"

namespace headroom::cli {
namespace {

using selftest::Finding;
using selftest::Scale;

// Prints a line for each check, with the worst finding of any rank.
class Checklist {
 public:
  explicit Checklist(const comm::World& world) : world_(world) {}

  void add(const std::string& name, Finding own) {
    for (const Finding& finding : world_.gather(own))
      own.error = std::max(own.error, finding.error);
    ++(own.passed() ? passed_ : failed_);
    if (!world_.leads()) return;
    fmt::print("{:<5} {:<44} error {:.1e}, limit {:.0e}\n", own.passed() ? "ok" : "FAILED", name,
               own.error, own.limit);
    std::fflush(stdout);
  }

  // An error in one check should not hide the others' results.
  void run(const std::string& name, const std::function<Finding()>& check) {
    Finding finding{HUGE_VAL, 0};
    try {
      finding = check();
    } catch (const std::exception& error) {
      log::warn("{}: {}", name, error.what());
    }
    add(name, finding);
  }

  // Collective, so that ranks with different GPUs still run the same checks.
  bool all_have(bool own) const { return !world_.any(!own); }

  ExitStatus close() const {
    if (world_.leads()) fmt::print("{} passed, {} failed\n", passed_, failed_);
    return failed_ == 0 ? ExitStatus::kDone : ExitStatus::kFailed;
  }

 private:
  comm::World world_;
  int passed_ = 0, failed_ = 0;
};

using Types = std::vector<DType>;

std::string named(DType type, std::string_view what) {
  return fmt::format("{} {}", name_of(type), what);
}

// The plan reserves an upper bound of memory for cuDNN. These cases check that the bound holds at a
// real model's size.
struct LibraryCase {
  std::string_view op, name;
  FastPath path;
  Scale scale;
};

const std::vector<LibraryCase> kLibraryCases = {
    {"lstm",
     "lstm of width 640",
     FastPath::kLstm,
     {640, std::vector(40, 1), std::vector(40, 72), {40}}},
    {"strided_conv1d",
     "convolution of width 504",
     FastPath::kConvolution,
     {504, {1500, 9}, {0, 0}, {2}}},
    {"plain_attention",
     "attention with heads of 64",
     FastPath::kAttention,
     {192, {750, 129, 640, 1, 300}, {0, 0, 0, 0, 0}, {5}, 256 * kMiB}}};

void check_library(Checklist& list, Device& device, Types types, const selftest::OpCase& op,
                   const LibraryCase& library) {
  std::erase_if(types,
                [&](DType type) { return !list.all_have(device.offers(library.path, type)); });
  if (types.empty()) return;
  FastPathUse& use = device.use_of(library.path);
  bool& allows_overrides = device.use_of(FastPath::kOverride).allowed;
  const bool allowed_overrides = std::exchange(allows_overrides, false);
  selftest::OpCheck fast(op, library.scale), plain(op, Scale::large());
  for (const DType type : types) {
    list.run(named(type, library.name) + ", by cuDNN within its bound", [&] {
      const FastPathUse before = use;
      const Finding finding = fast.on(device, type);
      const bool taken = use.tries > before.tries && use.refusals == before.refusals;
      return taken ? finding : Finding{HUGE_VAL, finding.limit};
    });
    use.allowed = false;
    list.run(named(type, op.name) + ", without cuDNN", [&] { return plain.on(device, type); });
    use.allowed = true;
  }
  allows_overrides = allowed_overrides;
}

// If an override takes part, the op is also checked with the plain twin in its place.
void check_both_ways(Checklist& list, Device& device, DType type, const std::string& name,
                     selftest::OpCheck& check) {
  FastPathUse& overrides = device.use_of(FastPath::kOverride);
  const int64_t tries_before = overrides.tries;
  list.run(named(type, name), [&] { return check.on(device, type); });
  if (!list.all_have(overrides.tries > tries_before)) return;
  overrides.allowed = false;
  list.run(named(type, name) + ", plain", [&] { return check.on(device, type); });
  overrides.allowed = true;
}

void check_overrides(Checklist& list, Device& device, const Types& types) {
  if (device.kind() != DeviceKind::kCuda) return;
  for (const selftest::OverrideCase& each : selftest::override_cases()) {
    selftest::OpCheck check(each.op, selftest::override_scale());
    for (const DType type : types) {
      if (is_narrow(type)) check_both_ways(list, device, type, each.op.name, check);
    }
  }
}

void check_ops(Checklist& list, Device& device, const Types& types) {
  for (const selftest::OpCase& op : selftest::op_cases()) {
    selftest::OpCheck awkward(op, Scale::awkward()), large(op, Scale::large());
    for (const DType type : types) {
      check_both_ways(list, device, type, fmt::format("{}, awkward", op.name), awkward);
      check_both_ways(list, device, type, fmt::format("{}, large", op.name), large);
    }
    for (const LibraryCase& library : kLibraryCases) {
      if (library.op == op.name) check_library(list, device, types, op, library);
    }
  }
}

void check_updates(Checklist& list, Device& device, DType type) {
  using Kind = optim::OptimizerConfig::Kind;
  for (const auto& each : {std::pair(Kind::kAdamW, "AdamW"),
                           {Kind::kNovoGrad, "NovoGrad"},
                           {Kind::kScaledAdam, "ScaledAdam"}}) {
    const Kind kind = each.first;
    const std::string name = named(type, each.second);
    list.run(name, [&] { return selftest::check_optimizer(device, type, kind, false); });
    list.run(name + ", offloaded",
             [&] { return selftest::check_optimizer(device, type, kind, true); });
  }
  list.run(named(type, "search for NaN"), [&] { return selftest::check_inspection(device, type); });
}

}  // namespace

ExitStatus selftest(const comm::World& world, const Words& words) {
  Arguments arguments(
      "selftest [key=value...]",
      "Checks every op on this machine's device against float64 and, under MPI, the\n"
      "collectives. With precision=auto it checks every precision that the device has.\n\n"
      "  mpirun -n 2 headroom selftest");
  arguments.show_keys<DeviceKeys>();
  if (!arguments.parse(world, words, 0, 0)) return ExitStatus::kDone;
  DeviceKeys keys;
  world.together([&] { keys = arguments.config<DeviceKeys>(); });
  const comm::PlacementConfig& config = keys.placement;
  const comm::Watchdog watchdog(world.rank(), keys.cluster.timeout_seconds);
  const comm::Placement placement = comm::place(world, config);
  Device& device = *placement.device;
  if (world.leads()) fmt::print("{} x {}\n", world.size(), device.name());

  Checklist list(world);
  if (world.size() > 1) {
    const auto collectives = comm::open_collectives(world, device, placement.shares_gpus);
    list.add("collectives",
             {static_cast<double>(comm::count_wrong_sums(world, *collectives, device)), 0});
  }
  Types types = {DType::kF32, DType::kBf16, DType::kF16};
  std::erase_if(types, [&](DType type) {
    return !list.all_have(device.supports(type)) || config.type_given(type) != type;
  });
  check_ops(list, device, types);
  check_overrides(list, device, types);
  for (const DType type : types) check_updates(list, device, type);
  list.run("clearing of gradients", [&] { return selftest::check_clearing(device); });
  list.run("checksum", [&] { return selftest::check_checksum(device, 9'000'001); });
  list.run("recovery from a failed allocation", [&] { return selftest::check_recovery(device); });
  return list.close();
}

}  // namespace headroom::cli
