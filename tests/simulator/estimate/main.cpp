// usage: headroom-estimate CONFIG_FILE [key=value...]
// Goes through one training step on the hollow simulated card, and prints JSON: what the card was
// given, and an estimate of the step's time on an H100 from its kernels' interpreted PTX.
#include <cstdlib>

#include "bench/count.h"
#include "formats/json_file.h"
#include "tests/simulator/card/profile.h"
#include "tests/simulator/card/settings.h"
#include "train/setup/fine_tuning.h"

namespace headroom {
namespace {

// An H100, and the share of its issue slots that a kernel is assumed to fill.
constexpr double kMultiprocessors = 132, kCyclesPerSecond = 1.755e9, kIssueShare = 0.75;

// From the interpreted warps to all of the launch's.
double scale_of(const sim::LaunchProfile& launch) {
  return static_cast<double>(launch.blocks * ceil_div<int64_t>(launch.threads, 32)) /
         static_cast<double>(launch.meter.warps);
}

int64_t resident_blocks(const sim::LaunchProfile& launch) {
  return std::min({int64_t{32}, 2048 / launch.threads,
                   65536 / (launch.threads * round_up(launch.registers, 8)),
                   (228 << 10) / (launch.shared_bytes + 1024)});
}

// The least time that each of the card's limits allows.
std::map<std::string, double> bounds_of(const sim::LaunchProfile& launch, double bytes) {
  const Card& card = default_card();
  const sim::Meter& meter = launch.meter;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double busy = std::min(kMultiprocessors, real(launch.blocks));
  const double seconds_per_cycle = scale_of(launch) / busy / kCyclesPerSecond;
  const double waves = real(launch.blocks) / (real(resident_blocks(launch)) * kMultiprocessors);
  return {{"memory", card.seconds_of_kernel(std::llround(bytes), 0, 0)},
          {"tensor cores",
           card.seconds_of_kernel(0, std::llround(scale_of(launch) * real(meter.tensor_flops)), 0) *
               kMultiprocessors / busy},
          {"issue", std::max({meter.issue_slots / 4, real(meter.special_functions) * 2,
                              real(meter.double_operations) / 2}) *
                        seconds_per_cycle / kIssueShare},
          {"cache", real(meter.cache_lines + meter.shared_wavefronts) * seconds_per_cycle},
          {"latency", std::max(meter.longest_cycles, meter.cycles / real(meter.warps) * waves) /
                          kCyclesPerSecond}};
}

struct KernelTotals {
  int64_t launches = 0, shared_wavefronts = 0, bank_conflicts = 0;
  int registers = 0, stack_bytes = 0;
  double seconds = 0, counted_bytes = 0, touched_bytes = 0;
  std::map<std::string, double> seconds_by_bound;

  void add(const sim::LaunchProfile& launch, double bytes) {
    const auto bounds = bounds_of(launch, bytes);
    const auto& [bound, least] =
        *std::ranges::max_element(bounds, {}, [](const auto& each) { return each.second; });
    ++launches;
    seconds += least + default_card().seconds_of_kernel(0, 0, 1);
    seconds_by_bound[bound] += least;
    counted_bytes += bytes;
    touched_bytes += scale_of(launch) * static_cast<double>(launch.meter.distinct_bytes);
    shared_wavefronts += launch.meter.shared_wavefronts;
    bank_conflicts += launch.meter.bank_conflicts;
    registers = std::max(registers, launch.registers);
    stack_bytes = std::max(stack_bytes, launch.stack_bytes);
  }

  Json to_json() const {
    Json json = {{"launches", launches},
                 {"estimated_milliseconds", 1000 * seconds},
                 {"counted_bytes", counted_bytes},
                 {"touched_bytes", touched_bytes},
                 {"registers", registers},
                 {"stack_bytes", stack_bytes},
                 {"shared_wavefronts", shared_wavefronts},
                 {"bank_conflicts", bank_conflicts}};
    for (const auto& [bound, each] : seconds_by_bound) json["bound_by"][bound] = 1000 * each;
    return json;
  }
};

// A sample cannot tell which bytes its blocks share with the others. So a kernel's bytes are those
// that `bench count` gives it, divided among its launches by what their samples have touched.
std::map<std::string, KernelTotals> totals_by_kernel(
    const kernels::Tally& tally, const std::vector<sim::LaunchProfile>& launches) {
  const auto touched_by = [&](size_t i) {
    return 1 + scale_of(launches[i]) * static_cast<double>(launches[i].meter.distinct_bytes);
  };
  std::vector<double> touched(tally.kernels.size());
  for (size_t i = 0; i < launches.size(); ++i) touched[tally.launches[i]] += touched_by(i);
  std::map<std::string, KernelTotals> totals;
  for (size_t i = 0; i < launches.size(); ++i) {
    const kernels::Tally::Kernel& kernel = tally.kernels[tally.launches[i]];
    totals[name_of(kernel)].add(launches[i], static_cast<double>(kernel.bytes) * touched_by(i) /
                                                 touched[tally.launches[i]]);
  }
  return totals;
}

// The simulator reads its settings when the kernels register themselves, before main().
[[gnu::constructor(101)]] void make_the_card_hollow() {
  setenv("HEADROOM_SIM", "sample=12", /*replace=*/0);
}

Json estimate(const train::Config& given) {
  if (!sim::settings().is_hollow())
    refuse("HEADROOM_SIM lacks the setting `sample`. Add it, or unset the variable.");
  const bench::StepCount count = bench::count_step(given, default_card());
  const train::Config config = bench::for_counting(given, default_card());
  sim::Profile& profile = sim::profile();
  bench::run_counted_step(config, comm::place({}, config.placement),
                          [&] { profile = {.is_on = true}; });

  Json json = {{"launches", profile.launches.size()},
               {"products", profile.library_calls},
               {"copies", profile.copies}};
  if (profile.launches.size() != count.tally.launches.size()) return json;
  const std::map<std::string, KernelTotals> kernels =
      totals_by_kernel(count.tally, profile.launches);
  double seconds = 0;
  for (const auto& [name, counted] : count.by_name)
    seconds += kernels.contains(name) ? kernels.at(name).seconds : counted.seconds;
  json["estimated_milliseconds"] = 1000 * seconds;
  for (const auto& [name, totals] : kernels) json["kernels"][name] = totals.to_json();
  return json;
}

}  // namespace
}  // namespace headroom

int main(int count, char** words) {
  using namespace headroom;

  try {
    if (count < 2) refuse("usage: headroom-estimate CONFIG_FILE [key=value...]");
    train::Config config = train::Recipe(words[1], {words + 2, words + count}).settled();
    train::choose_fine_tuning(config, nullptr, nullptr);
    fmt::print("{}\n", to_text(estimate(config), 2));
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
