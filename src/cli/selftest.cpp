#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "comm/collectives.h"
#include "comm/placement.h"
#include "selftest/checks.h"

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
    fmt::print("{:<6}{:<44} error {:.1e}, limit {:.0e}\n", own.passed() ? "ok" : "FAILED", name,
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

  ExitStatus close() const {
    if (world_.leads()) fmt::print("{} passed, {} failed\n", passed_, failed_);
    return failed_ == 0 ? ExitStatus::kDone : ExitStatus::kFailed;
  }

 private:
  comm::World world_;
  int passed_ = 0, failed_ = 0;
};

void check_type(Checklist& list, Device& device, DType type) {
  const auto named = [&](std::string_view what) {
    return fmt::format("{} {}", name_of(type), what);
  };
  for (const selftest::OpCase& op : selftest::op_cases()) {
    list.run(named(op.name) + ", awkward",
             [&] { return check_op(op, Scale::awkward(), device, type); });
    list.run(named(op.name) + ", large",
             [&] { return check_op(op, Scale::large(), device, type); });
    if (device.kind() != DeviceKind::kCuda) continue;
    // The plan sets memory aside for cuDNN by a bound, which has to hold at a real model's size.
    const auto by_library = [&](std::string_view what, const Scale& scale) {
      list.run(named(what) + ", by cuDNN within its bound", [&] {
        const int before = device.library_fallbacks();
        const Finding finding = check_op(op, scale, device, type);
        return device.library_fallbacks() == before ? finding : Finding{HUGE_VAL, finding.limit};
      });
    };
    const std::string_view name = op.name;
    if (name == "lstm")
      by_library("lstm of width 640", {640, std::vector(40, 1), std::vector(40, 72), {40}});
    if (name == "plain_attention" && is_narrow(type) && device.supports(DType::kBf16))
      by_library("attention with heads of 64",
                 {192, {750, 129, 640, 1, 300}, {0, 0, 0, 0, 0}, {5}, 256 * kMiB});
  }
  using Kind = optim::OptimizerConfig::Kind;
  for (const auto& each : {std::pair(Kind::kAdamW, "AdamW"),
                           {Kind::kNovoGrad, "NovoGrad"},
                           {Kind::kScaledAdam, "ScaledAdam"}}) {
    const Kind kind = each.first;
    const std::string name = each.second;
    list.run(named(name), [&] { return selftest::check_optimizer(device, type, kind, false); });
    list.run(named(name + ", offloaded"),
             [&] { return selftest::check_optimizer(device, type, kind, true); });
  }
  list.run(named("search for NaN"), [&] { return selftest::check_inspection(device, type); });
}

}  // namespace

ExitStatus selftest(const comm::World& world, const Words& words) {
  Arguments arguments(
      "selftest [key=value...]",
      "Checks every op on this machine's device against float64 and, under MPI, the\n"
      "collectives. With precision=auto it checks every precision that the device has.\n\n"
      "  mpirun -n 2 headroom selftest");
  arguments.show_keys<comm::PlacementConfig>();
  if (!arguments.parse(world, words, 0, 0)) return ExitStatus::kDone;
  comm::PlacementConfig config;
  world.together([&] { config = arguments.config<comm::PlacementConfig>(); });
  const comm::Placement placement = comm::place(world, config);
  Device& device = *placement.device;
  if (world.leads()) fmt::print("{} x {}\n", world.size(), device.name());

  Checklist list(world);
  for (const DType type : {DType::kF32, DType::kBf16, DType::kF16}) {
    const std::vector<int> supported = world.gather(int{device.supports(type)});
    if (config.type_given(type) == type && std::count(supported.begin(), supported.end(), 0) == 0) {
      check_type(list, device, type);
    }
  }
  list.run("recovery from a failed allocation", [&] { return selftest::check_recovery(device); });
  if (world.size() > 1) {
    const auto collectives = comm::open_collectives(world, device, config.share_gpu);
    list.add("collectives",
             {static_cast<double>(comm::count_wrong_sums(world, *collectives, device)), 0});
  }
  return list.close();
}

}  // namespace headroom::cli
