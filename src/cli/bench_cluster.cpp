#include "base/log.h"
#include "bench/benchmarks.h"
#include "bench/projection.h"
#include "cli/commands.h"
#include "cli/device_keys.h"
#include "cli/forecast.h"
#include "comm/watchdog.h"
#include "formats/json_file.h"

namespace headroom::cli {
namespace {

// A sweep takes too long to run once for each format, so with JSON output the table goes to the
// log.
void print(const Json& json, const std::string& table, bool as_json) {
  if (as_json) log::info("{}", table);
  fmt::print("{}\n", as_json ? to_text(json) : table);
}

constexpr std::string_view kScalingRow = "\n{:<11}{:>6}{:>12}{:>12}{:>10}{:>9}{:>15}{:>9}{:>9}";

template <class Point>
Json add_row(std::string& table, const char* kind, const Point& point) {
  const train::StepTimes& times = point.times;
  const double total = times.compute + times.communication + times.loading + times.waiting;
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  table += fmt::format(kScalingRow, kind, point.ranks,
                       fmt::format("{:.1f}", point.audio_seconds_per_second),
                       percent(point.efficiency), fmt::format("{:.3f}", point.step_seconds),
                       percent(times.compute / total), percent(times.communication / total),
                       percent(times.loading / total), percent(times.waiting / total));
  return {{"ranks", point.ranks},
          {"audio_seconds_per_second", point.audio_seconds_per_second},
          {"efficiency", point.efficiency},
          {"step_seconds", point.step_seconds},
          {"compute_seconds", times.compute},
          {"communication_seconds", times.communication},
          {"loading_seconds", times.loading},
          {"waiting_seconds", times.waiting}};
}

std::string heading() {
  return fmt::format(kScalingRow, "", "ranks", "audio s/s", "efficiency", "step, s", "compute",
                     "communication", "loading", "waiting");
}

Json add_projection(std::string& table, const bench::Scaling& measured, const train::Config& config,
                    const bench::Links& links, int most_ranks) {
  const std::string label = fmt::format(
      "A PROJECTION, not a measurement: weak scaling from one rank's step on this {}, the real "
      "sampler on {} durations, and stated links of {} GB/s within nodes of {} and {} GB/s between "
      "them, at {} us a hop.",
      measured.device, measured.durations.empty() ? "LibriSpeech-like" : "the data's",
      links.node_bandwidth, links.gpus_per_node, links.network_bandwidth,
      links.latency_microseconds);
  Json json = {{"label", label},
               {"gpus_per_node", links.gpus_per_node},
               {"node_bandwidth", links.node_bandwidth},
               {"network_bandwidth", links.network_bandwidth},
               {"latency_microseconds", links.latency_microseconds}};
  table += "\n\n" + label + heading();
  const std::vector<bench::ProjectedPoint> points = project(measured, config, links, most_ranks);
  for (const bench::ProjectedPoint& point : points) {
    Json row = add_row(table, "projected", point);
    row.update({{"projected", true},
                {"imbalance", point.imbalance},
                {"drawing_milliseconds", point.drawing_milliseconds},
                {"dealing_milliseconds", point.assignment_milliseconds}});
    json["weak"].push_back(row);
  }
  table += fmt::format(
      "\nFor {} ranks, a step was drawn in {:.1f} ms and assigned in {:.1f} ms, and the costliest "
      "rank had {:.2f}% more than the mean.",
      most_ranks, points.back().drawing_milliseconds, points.back().assignment_milliseconds,
      100 * (points.back().imbalance - 1));
  return json;
}

}  // namespace

void bench_comm(const comm::World& world, const Words& words) {
  Arguments arguments(
      "bench comm [key=value...] [--json]",
      "Times the collectives that training uses, by size. Bus bandwidth is the speed of a link "
      "that\n"
      "they imply, so it compares across numbers of ranks.\n\n  mpirun -n 8 headroom bench comm");
  bool as_json = false;
  int repeats = 9;
  int most_mib = 256;
  arguments.flags()("json", options::bool_switch(&as_json), "Print JSON, and log the table")(
      "repeats", bounded(repeats, "repeats", 1, 1'000'000), "Timed runs")(
      "largest", bounded(most_mib, "largest", 1, 1024), "The largest size, in MiB");
  arguments.show_keys<DeviceKeys>();
  if (!arguments.parse(world, words, 0, 0)) return;
  DeviceKeys config;
  world.together([&] {
    config = arguments.config<DeviceKeys>();
    if (world.size() == 1)
      refuse("one rank has no link to time. Start two or more, with mpirun or srun.");
  });
  const comm::Watchdog watchdog(world.rank(), config.cluster.timeout_seconds);
  const bench::Transfers transfers =
      bench::time_collectives(world, config.placement, most_mib * kMiB, repeats);
  if (!world.leads()) return;

  constexpr std::string_view kRow = "\n{:<16}{:>11}{:>14}{:>11}";
  Json json = {
      {"device", transfers.device}, {"library", transfers.library}, {"ranks", world.size()}};
  std::string table =
      fmt::format("{} on {} x {}", transfers.library, world.size(), transfers.device) +
      fmt::format(kRow, "", "size", "milliseconds", "bus GB/s");
  for (const bench::Transfers::Row& row : transfers.rows) {
    json["results"].push_back({{"collective", row.collective},
                               {"bytes", row.bytes},
                               {"milliseconds", 1000 * row.seconds},
                               {"bus_bytes_per_second", row.bus_bytes_per_second}});
    table += fmt::format(kRow, row.collective, format_bytes(row.bytes),
                         fmt::format("{:.3f}", 1000 * row.seconds),
                         fmt::format("{:.3f}", row.bus_bytes_per_second / 1e9));
  }
  print(json, table, as_json);
}

void bench_scaling(const comm::World& world, const Words& words) {
  Arguments arguments(
      "bench scaling [CONFIG] [key=value...] [--json]",
      "Trains on 1, 2, 4... of the ranks that it is started with. In weak scaling each has\n"
      "batch.seconds; in strong scaling they divide it. With data.train the loader is timed too.\n"
      "It ends with a projection to more ranks. It takes the keys of `train`.\n"
      "`headroom report` draws the JSON.\n\n"
      "  mpirun -n 8 headroom bench scaling fastconformer-large-tdt batch.seconds=600");
  bool as_json = false;
  std::string mode;
  bench::ScalingOptions sweep;
  bench::Links links;
  int most_ranks = 1024;
  arguments.flags()("json", options::bool_switch(&as_json), "Print JSON, and log the table")(
      "mode", options::value(&mode)->default_value("both")->value_name("MODE"),
      "weak, strong or both")("repeats", bounded(sweep.steps, "repeats", 1, 1'000'000),
                              "Timed steps in a round")(
      "rounds", bounded(sweep.rounds, "rounds", 1, 1000), "Times that each size takes its turn")(
      "project", bounded(most_ranks, "project", 0, kMostRanks), "Ranks to project to; 0 is none")(
      "gpus-per-node", bounded(links.gpus_per_node, "gpus-per-node", 1, 1024), "In the projection")(
      "node-bandwidth", bounded(links.node_bandwidth, "node-bandwidth", 1e-3, 1e6),
      "Its bus GB/s within a node")(
      "network-bandwidth", bounded(links.network_bandwidth, "network-bandwidth", 1e-3, 1e6),
      "Its bus GB/s between nodes")("latency",
                                    bounded(links.latency_microseconds, "latency", 0.0, 1e6),
                                    "Its microseconds a hop");
  if (!arguments.parse(world, words, 0, 1)) return;
  std::unique_ptr<train::Recipe> recipe;
  world.together([&] {
    if (mode != "weak" && mode != "strong" && mode != "both")
      refuse("--mode is `{}`. Give weak, strong or both.", mode);
    recipe = std::make_unique<train::Recipe>(arguments.config_file(), arguments.overrides());
  });
  sweep.weak = mode != "strong";
  sweep.strong = mode != "weak";
  const bench::Scaling measured = bench::measure_scaling(world, *recipe, sweep);

  world.on_leader([&] {
    const train::Config config = recipe->settled();
    Json json = {{"device", measured.device},
                 {"precision", name_of(measured.type)},
                 {"parameters", measured.parameters},
                 {"threads", measured.threads},
                 {"batch_seconds", config.batch_seconds}};
    std::string table = fmt::format("Measured on {} in {}, with batch.seconds={} and {} data:{}",
                                    measured.device, name_of(measured.type), config.batch_seconds,
                                    measured.durations.empty() ? "synthetic" : "real", heading());
    for (const bool weak : {true, false}) {
      const char* kind = weak ? "weak" : "strong";
      for (const bench::ScalingPoint& point : measured.points) {
        if ((weak ? sweep.weak : sweep.strong) && (point.weak == weak || point.ranks == 1))
          json[kind].push_back(add_row(table, kind, point));
      }
    }
    if (most_ranks > 0)
      json["projection"] = add_projection(table, measured, config, links, most_ranks);
    print(json, table, as_json);
  });
}

}  // namespace headroom::cli
