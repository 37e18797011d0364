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

constexpr std::string_view kScalingRow = "\n{:<11}{:>6}{:>12}{:>12}{:>10}{:>9}{:>15}{:>9}{:>9}  {}";

std::string strategy_of(const optim::StatePlacement& placement) {
  const std::string sharded =
      placement.group > 1
          ? fmt::format("{} in groups of {}", placement.shards_weights() ? "weights" : "optimizer",
                        placement.group)
          : "nothing";
  return sharded + (placement.offloaded ? ", offloaded" : "");
}

template <class Point>
Json add_row(std::string& table, const char* kind, const Point& point) {
  const train::StepTimes& times = point.times;
  const double total = times.compute + times.communication + times.loading + times.waiting;
  const auto percent = [](double share) { return fmt::format("{:.1f}%", 100 * share); };
  table += fmt::format(
      kScalingRow, kind, point.ranks, fmt::format("{:.1f}", point.audio_seconds_per_second),
      percent(point.efficiency), fmt::format("{:.3f}", point.step_seconds),
      percent(times.compute / total), percent(times.communication / total),
      percent(times.loading / total), percent(times.waiting / total), strategy_of(point.placement));
  return {{"ranks", point.ranks},
          {"audio_seconds_per_second", point.audio_seconds_per_second},
          {"efficiency", point.efficiency},
          {"step_seconds", point.step_seconds},
          {"compute_seconds", times.compute},
          {"communication_seconds", times.communication},
          {"loading_seconds", times.loading},
          {"waiting_seconds", times.waiting},
          {"sharded", strategy_of(point.placement)}};
}

std::string heading() {
  return fmt::format(kScalingRow, "", "ranks", "audio s/s", "efficiency", "step, s", "compute",
                     "communication", "loading", "waiting", "sharded");
}

Json add_projection(std::string& table, const bench::Scaling& measured, const train::Config& config,
                    int most_ranks) {
  const plan::Links links = config.links.settled(*measured.card);
  const std::string basis = measured.points.empty()
                                ? fmt::format("an estimate of a step on the {}", measured.device)
                                : fmt::format("the computing measured on this {}", measured.device);
  const std::string label = fmt::format(
      "A PROJECTION, not a measurement: weak scaling from {}, the real "
      "sampler on {}{} durations, and stated links of {} GB/s within nodes of {} and {} GB/s a "
      "rank between "
      "them, at {} us a hop.",
      basis, measured.durations.empty() ? "LibriSpeech-like" : "the data's",
      config.augmentation.enabled() ? " augmented" : "", links.node_bandwidth, links.node_ranks,
      links.network_bandwidth, links.latency_microseconds);
  Json json = {{"label", label},
               {"gpus_per_node", links.node_ranks},
               {"node_bandwidth", links.node_bandwidth},
               {"network_bandwidth", links.network_bandwidth},
               {"latency_microseconds", links.latency_microseconds}};
  table += "\n\n" + label + heading();
  const std::vector<bench::ProjectedPoint> points = project(measured, config, most_ranks);
  if (points.empty()) return json;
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
      points.back().ranks, points.back().drawing_milliseconds,
      points.back().assignment_milliseconds, 100 * (points.back().imbalance - 1));
  return json;
}

// Sets the sizes and speeds that are still 0.
void fill_in(plan::Links& links, const plan::Links& from) {
  if (links.node_ranks == 0) links.node_ranks = from.node_ranks;
  if (links.node_bandwidth == 0) links.node_bandwidth = from.node_bandwidth;
  if (links.network_bandwidth == 0) links.network_bandwidth = from.network_bandwidth;
}

plan::Links read_links(const fs::path& file) {
  return with_json_file(file, "what `bench comm --json` printed", [](const nlohmann::json& json) {
    return plan::Links{std::max(json.at("node_ranks").get<int>(), 0),
                       std::max(json.value("node_bandwidth", 0.0), 0.0),
                       std::max(json.value("network_bandwidth", 0.0), 0.0)};
  });
}

bench::Scaling estimated_for(const Card& card, train::Config config) {
  config.model.vocabulary = config.assumed_vocabulary();
  const int64_t limit = config.memory.device_limit(0, 1);
  return {.device = std::string(card.name),
          .parameters = nn::build_model(config.model, config.features.mel_bins)->parameters.count(),
          .platform = {DeviceKind::kCuda, config.placement.type_on(card)},
          .limits = {limit > 0 ? std::min(limit, card.memory) : card.memory,
                     config.memory.host_limit(0, 1)},
          .card = &card};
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
  int node_ranks = 0;
  arguments.flags()("json", options::bool_switch(&as_json), "Print JSON, and log the table")(
      "repeats", bounded(repeats, "repeats", 1, 1'000'000), "Timed runs")(
      "largest", bounded(most_mib, "largest", 1, 1024), "The largest size, in MiB")(
      "node-ranks", bounded(node_ranks, "node-ranks", 1, kMostRanks),
      "Ranks on a node; by default, as launched");
  arguments.show_keys<DeviceKeys>();
  if (!arguments.parse(world, words, 0, 0)) return;
  DeviceKeys config;
  world.together([&] {
    config = arguments.config<DeviceKeys>();
    if (world.size() == 1)
      refuse("one rank has no link to time. Start two or more, with mpirun or srun.");
  });
  const comm::Watchdog watchdog(world.rank(), config.cluster.timeout_seconds);
  if (node_ranks == 0) node_ranks = static_cast<int>(world.largest(world.local_size()));
  const bench::Transfers transfers =
      bench::time_collectives(world, config.placement, node_ranks, most_mib * kMiB, repeats);
  if (!world.leads()) return;

  constexpr std::string_view kRow = "\n{:<20}{:>11}{:>14}{:>11}";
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
  table += fmt::format("\nFor planning: cluster.node_ranks={}", transfers.node_ranks);
  json["node_ranks"] = transfers.node_ranks;
  for (const auto& [name, speed] : {std::pair("node_bandwidth", transfers.node_bandwidth),
                                    {"network_bandwidth", transfers.network_bandwidth}}) {
    if (speed == 0) continue;
    json[name] = speed;
    table += fmt::format(" cluster.{}={:.3g}", name, speed);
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
  plan::Links links{.network_bandwidth = 0};
  std::string card, links_file;
  int most_ranks = 1024;
  arguments.flags()("json", options::bool_switch(&as_json), "Print JSON, and log the table")(
      "mode", options::value(&mode)->default_value("both")->value_name("MODE"),
      "weak, strong or both")("repeats", bounded(sweep.steps, "repeats", 1, 1'000'000),
                              "Timed steps in a round")(
      "rounds", bounded(sweep.rounds, "rounds", 1, 1000), "Times that each size takes its turn")(
      "project", bounded(most_ranks, "project", 0, kMostRanks), "Ranks to project to; 0 is none")(
      "gpus-per-node", bounded(links.node_ranks, "gpus-per-node", 1, 1024),
      "In the projection; as cluster.node_ranks")(
      "node-bandwidth", bounded(links.node_bandwidth, "node-bandwidth", 1e-3, 1e6),
      "As cluster.node_bandwidth")("network-bandwidth",
                                   bounded(links.network_bandwidth, "network-bandwidth", 1e-3, 1e6),
                                   "As cluster.network_bandwidth")(
      "latency", bounded(links.latency_microseconds, "latency", 0.0, 1e6),
      "Its microseconds a hop")("links", options::value(&links_file)->value_name("FILE"),
                                "Project with the links that `bench comm --json` measured")(
      "card", options::value(&card)->value_name("NAME"),
      "Measure nothing, and project from an estimate for this GPU");
  if (!arguments.parse(world, words, 0, 1)) return;
  std::unique_ptr<train::Recipe> recipe;
  bench::Scaling measured;
  world.together([&] {
    if (mode != "weak" && mode != "strong" && mode != "both")
      refuse("--mode is `{}`. Give weak, strong or both.", mode);
    recipe = std::make_unique<train::Recipe>(arguments.config_file(), arguments.overrides());
    if (!links_file.empty()) fill_in(links, read_links(links_file));
    if (!card.empty()) measured = estimated_for(card_named(card), recipe->settled());
  });
  sweep.weak = mode != "strong";
  sweep.strong = mode != "weak";
  if (card.empty()) measured = bench::measure_scaling(world, *recipe, sweep);

  world.on_leader([&] {
    train::Config config = recipe->settled();
    fill_in(links, config.links);
    links.gradient_precision = config.links.gradient_precision;
    config.links = links;
    Json json = {{"device", measured.device},
                 {"precision", name_of(measured.platform.type)},
                 {"parameters", measured.parameters},
                 {"threads", measured.threads},
                 {"batch_seconds", config.batch_seconds}};
    std::string table =
        !card.empty()
            ? "Nothing was measured."
            : fmt::format("Measured on {} in {}, with batch.seconds={} and {} data:{}",
                          measured.device, name_of(measured.platform.type), config.batch_seconds,
                          measured.durations.empty() ? "synthetic" : "real", heading());
    for (const bool weak : {true, false}) {
      const char* kind = weak ? "weak" : "strong";
      for (const bench::ScalingPoint& point : measured.points) {
        if ((weak ? sweep.weak : sweep.strong) && (point.weak == weak || point.ranks == 1))
          json[kind].push_back(add_row(table, kind, point));
      }
    }
    if (most_ranks > 0) json["projection"] = add_projection(table, measured, config, most_ranks);
    print(json, table, as_json);
  });
}

}  // namespace headroom::cli
