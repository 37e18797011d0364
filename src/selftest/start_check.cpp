#include "selftest/start_check.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/log.h"
#include "base/outcome.h"
#include "base/units.h"
#include "comm/heartbeat.h"
#include "device/host.h"
#include "ops/attention/attention.h"
#include "ops/conv/dense_conv1d.h"
#include "ops/fusions.h"
#include "ops/nn/lstm.h"
#include "selftest/checks.h"
#include "selftest/override_cases.h"

namespace headroom::selftest {
namespace {

// Rows of this width are moved 16 bytes at a time, as a real model's are.
constexpr int kCheckedWidth = 24;
// Enough for ScaledAdam to change a tensor's scale once.
constexpr int kCheckedUpdates = 5;

using OpKind = std::string;

std::set<OpKind> kinds_in(const graph::Graph& graph) {
  std::set<OpKind> kinds;
  for (const graph::Node& node : graph.nodes()) kinds.insert(node.kind);
  return kinds;
}

Scale small_scale() {
  Scale scale = Scale::awkward();
  scale.width = kCheckedWidth;
  scale.tile_bytes = 16 * kMiB;
  return scale;
}

// cuDNN picks its kernels by size, so it is also tried with each of the model's own sizes.
OpCase case_with(const FastPathSizes& sizes) {
  const auto build = [sizes](Stage& s) {
    const auto [path, inputs, outputs, groups, taps, stride] = sizes;
    if (path == FastPath::kAttention) {
      const auto [q, k, v] = ops::split_heads(s.input(inputs), groups);
      return ops::attention(q, k, v);
    }
    if (path == FastPath::kConvolution) {
      const Parameter weight = s.parameter({outputs, inputs / groups, taps});
      return ops::dense_conv1d(s.input(inputs),
                               {.weight = weight, .stride = stride, .groups = groups});
    }
    const int gates = 4 * outputs;
    return ops::lstm(s.input({s.steps, inputs}),
                     {s.parameter({gates, inputs}), s.parameter({gates, inputs}),
                      s.parameter({gates}), s.parameter({gates})});
  };
  return {"an op of the model's own size", build};
}

// Longer than the 128 frames that cuDNN's attention takes at a time.
Scale library_scale() { return {kCheckedWidth, {150, 9}, {6, 2}, {2}, 64 * kMiB}; }

struct Complaint {
  std::string text;
  bool is_near_miss = false;  // The error is finite.
  bool is_exception = false;
};

std::optional<Complaint> complaint_of(const std::function<Finding()>& check) {
  comm::heartbeat::beat();
  try {
    const Finding finding = check();
    if (finding.passed()) return std::nullopt;
    return Complaint{
        fmt::format("its error is {:.1e}, and the limit is {:.0e}.", finding.error, finding.limit),
        std::isfinite(finding.error)};
  } catch (const OutOfMemory& error) {
    if (error.is_certain())
      fail("{}, in the check at the start. See what else uses that memory.", error.what());
    return Complaint{fmt::format("{}.", error.what()), false, true};
  } catch (const Error& error) {
    if (error.status() != ExitStatus::kFault) throw;  // Other errors are not the GPU's fault.
    return Complaint{error.what(), false, true};
  } catch (const std::logic_error& overrun) {
    return Complaint{fmt::format("{}.", overrun.what())};
  }
}

class StartCheck {
 public:
  explicit StartCheck(const comm::Placement& placement)
      : placement_(placement), device_(*placement.device) {}

  // Tuning may choose an override or its twin, so both are checked.
  void check_op_case(const OpCase& op, const Scale& scale) {
    FastPathUse& overrides = device_.use_of(FastPath::kOverride);
    const int64_t tries_before = overrides.tries;
    check_as_chosen(op, scale);
    if (overrides.tries > tries_before && overrides.allowed) check_without_overrides(op, scale);
  }

  void check_without_overrides(const OpCase& op, const Scale& scale) {
    bool& allowed = device_.use_of(FastPath::kOverride).allowed;
    const bool was_allowed = std::exchange(allowed, false);
    check_as_chosen(op, scale);
    allowed = was_allowed;
  }

  void check_as_chosen(const OpCase& op, const Scale& scale) {
    std::map<FastPath, int64_t> tries_before;
    for (const FastPath path : kFastPaths) tries_before[path] = device_.use_of(path).tries;
    const std::optional<Complaint> complaint = complaint_about(op, scale);
    if (!complaint) return;
    const auto* const path = std::ranges::find_if(
        kFastPaths, [&](FastPath each) { return device_.use_of(each).tries > tries_before[each]; });
    if (path == kFastPaths.end()) condemn(op.name, *complaint);

    device_.use_of(*path).allowed = false;
    const std::string failure = describe(name_of(*path), *complaint);
    const std::optional<Complaint> of_twin = complaint_about(op, scale);
    // A crash on the GPU destroys the CUDA context, so the plain kernels cannot run either.
    if (of_twin && of_twin->is_exception && complaint->is_exception) {
      throw Error(ExitStatus::kFault,
                  fmt::format("{} The card has been unusable since. Set {}=false to do without it.",
                              failure, key_of(*path)));
    }
    if (of_twin) condemn(op.name, *of_twin);
    failures.push_back(failure + " All ranks use the slower plain kernels in its place");
  }

  void require(std::string_view what, const std::function<Finding()>& check) const {
    if (const std::optional<Complaint> complaint = complaint_of(check)) condemn(what, *complaint);
  }

  std::vector<std::string> failures;

 private:
  // Where an op picks the larger of two nearly equal values, rounding can make a healthy GPU pick
  // the other. So a near miss is retried on other inputs, on which only a real fault recurs.
  std::optional<Complaint> complaint_about(const OpCase& op, Scale scale) const {
    const auto check = [&] { return check_op(op, scale, device_, placement_.type); };
    std::optional<Complaint> first = complaint_of(check);
    if (!first || !first->is_near_miss) return first;
    for (scale.seed = 1; scale.seed <= 2; ++scale.seed) {
      if (complaint_of(check)) return first;
    }
    log::warn("{} It passed on two other inputs, so this is taken for rounding.",
              describe(op.name, *first));
    return std::nullopt;
  }

  std::string describe(std::string_view what, const Complaint& complaint) const {
    return fmt::format("{} failed the check at the start, on {}, {}, in {}: {}", what, host::name(),
                       placement_.card, name_of(placement_.type), complaint.text);
  }

  [[noreturn]] void condemn(std::string_view what, const Complaint& complaint) const {
    throw HostError(ExitStatus::kFault,
                    describe(what, complaint) + " Leave that host out, as with Slurm's --exclude.");
  }

  const comm::Placement& placement_;
  Device& device_;
};

bool needs_case(std::span<const graph::Graph* const> graphs, const std::string& sizes) {
  return std::ranges::any_of(graphs, [&](const graph::Graph* graph) {
    return std::ranges::count(graph->nodes(), sizes, &graph::Node::override_case) > 0;
  });
}

std::set<FastPathSizes> fast_path_sizes(std::span<const graph::Graph* const> graphs) {
  std::set<FastPathSizes> all;
  for (const graph::Graph* graph : graphs) {
    for (const graph::Node& node : graph->nodes()) {
      if (node.fast_path) all.insert(*node.fast_path);
    }
  }
  return all;
}

}  // namespace

std::vector<const OpCase*> cases_for(std::span<const graph::Graph* const> graphs) {
  std::set<OpKind> used;
  for (const graph::Graph* graph : graphs) used.merge(kinds_in(*graph));
  std::vector<const OpCase*> chosen;
  std::vector<std::pair<const OpCase*, std::set<OpKind>>> others;
  std::set<OpKind> missing = used;
  const auto choose = [&](const OpCase* op, const std::set<OpKind>& kinds) {
    chosen.push_back(op);
    for (const OpKind& kind : kinds) missing.erase(kind);
  };
  for (const OpCase& op : op_cases()) {
    Stage stage(kCheckedWidth);
    stage.graph.output(op.build(stage));
    graph::run_passes(stage.graph, ops::fusions());
    std::set<OpKind> kinds = kinds_in(stage.graph);
    if (std::ranges::includes(used, kinds)) {
      choose(&op, kinds);
    } else {
      others.emplace_back(&op, std::move(kinds));
    }
  }
  // Some ops appear only in cases that also contain ops which the model does not use.
  for (const auto& [op, kinds] : others) {
    if (std::ranges::find_first_of(kinds, missing) != kinds.end()) choose(op, kinds);
  }
  if (!missing.empty()) throw std::logic_error("no case tries the op " + *missing.begin());
  return chosen;
}

std::vector<std::string> check_at_start(const comm::World& world, const comm::Placement& placement,
                                        std::span<const graph::Graph* const> graphs,
                                        const optim::OptimizerConfig* optimizer) {
  Device& device = *placement.device;
  if (device.kind() != DeviceKind::kCuda) return {};
  const Stopwatch stopwatch;
  StartCheck check(placement);
  std::vector<const OpCase*> cases;
  device.warn_of_refusals(false);
  world.together([&] {
    cases = cases_for(graphs);
    for (const OpCase* op : cases) check.check_op_case(*op, small_scale());
    for (const FastPathSizes& sizes : fast_path_sizes(graphs)) {
      if (device.offers(sizes.path, placement.type))
        check.check_without_overrides(case_with(sizes), library_scale());
    }
    for (const OverrideCase& each : override_cases()) {
      if (is_narrow(placement.type) && needs_case(graphs, each.sizes))
        check.check_op_case(each.op, override_scale());
    }
    check.require("the search for NaN", [&] { return check_inspection(device, placement.type); });
    if (optimizer == nullptr) return;
    check.require("the clearing of gradients", [&] { return check_clearing(device); });
    check.require("the checksum", [&] { return check_checksum(device, 5000); });
    for (const bool offloaded : {false, true}) {
      check.require("the optimizer", [&] {
        return check_optimizer(device, placement.type, optimizer->kind, offloaded, kCheckedUpdates);
      });
    }
  });
  device.warn_of_refusals(true);
  for (const FastPath path : kFastPaths) {
    bool& allowed = device.use_of(path).allowed;
    allowed = !world.any(!allowed);
  }
  if (world.leads()) {
    log::info("checked {} cases of this model's ops on the GPU, in {:.1f} s", cases.size(),
              stopwatch.seconds());
  }
  return check.failures;
}

}  // namespace headroom::selftest
