#include "bench/benchmarks.h"
#include "bench/op_times.h"
#include "cli/commands.h"
#include "formats/json_file.h"
#include "train/setup/fine_tuning.h"

namespace headroom::cli {
namespace {

struct Report {
  bool as_json = false;
  int repeats;

  void declare(Arguments& arguments) {
    arguments.flags()("json", options::bool_switch(&as_json), "Print JSON")(
        "repeats", bounded(repeats, "repeats", 1, 1'000'000), "Timed runs");
  }
  void print(const bench::Measurement& measured, const Json& figures,
             std::string_view headline) const {
    Json json = {{"device", measured.device},
                 {"precision", name_of(measured.type)},
                 {"milliseconds", 1000 * measured.seconds},
                 {"peak_bytes", measured.peak_bytes}};
    json.update(figures);
    if (as_json) return fmt::print("{}\n", to_text(json));
    fmt::print("{} in {}: {}{:.1f} ms, peak {}\n", measured.device, name_of(measured.type),
               headline, 1000 * measured.seconds, format_bytes(measured.peak_bytes));
  }
};

Json to_json(const bench::OpTimes& times) {
  Json json = {{"flops_per_second", times.ceilings.flops_per_second},
               {"bytes_per_second", times.ceilings.bytes_per_second}};
  if (times.product_share) json["product_share"] = *times.product_share;
  for (const bench::OpTime& op : times.ops) {
    json["ops"].push_back({{"op", op.name},
                           {"calls", op.calls},
                           {"milliseconds", 1000 * op.seconds},
                           {"floor_milliseconds", 1000 * op.floor_seconds},
                           {"flops", op.flops},
                           {"bytes", op.bytes}});
  }
  return json;
}

void print_table(const bench::OpTimes& times) {
  fmt::print("ceilings: {:.3g} TFLOP/s, {:.3g} GB/s\n", times.ceilings.flops_per_second / 1e12,
             times.ceilings.bytes_per_second / 1e9);
  if (times.product_share)
    fmt::print("matrix products take {:.0f}% of a step\n", 100 * *times.product_share);
  fmt::print("{:<36}{:>7}{:>11}{:>11}{:>11}{:>11}\n", "op", "calls", "ms", "floor ms", "GFLOP",
             "MB");
  for (const bench::OpTime& op : times.ops) {
    fmt::print("{:<36}{:>7.0f}{:>11.2f}{:>11.2f}{:>11.2f}{:>11.1f}\n", op.name, op.calls,
               1000 * op.seconds, 1000 * op.floor_seconds, op.flops / 1e9, op.bytes / 1e6);
  }
}

void bench_step(const comm::World& world, const Words& words) {
  Arguments arguments(
      "bench step CONFIG [key=value...] [--profile] [--json]",
      "Times whole training steps on synthetic utterances of 14 to 16 s, with 4.5 tokens a\n"
      "second. It takes the keys of `train`, and runs under MPI too.\n\n"
      "  headroom bench step parakeet-tdt-1.1b batch.seconds=600");
  Report report{.repeats = 7};
  report.declare(arguments);
  bool profiles = false;
  arguments.flags()("profile", options::bool_switch(&profiles),
                    "Also time each kind of op, against its floor");
  if (!arguments.parse(world, words, 1, 1)) return;
  train::Config config;
  world.together([&] {
    if (profiles && world.size() > 1) refuse("--profile times one rank. Run it without mpirun.");
    config = train::Recipe(arguments.config_file(), arguments.overrides()).settled();
    train::choose_fine_tuning(config, nullptr, nullptr);
  });
  const bench::Measurement measured = bench::time_steps(world, config, report.repeats);
  if (!world.leads()) return;
  Json figures = {{"audio_seconds_per_second", measured.audio_seconds_per_second},
                  {"ranks", world.size()},
                  {"micro_batches", measured.micro_batches},
                  {"planning_milliseconds", 1000 * measured.planning_seconds}};
  const bench::OpTimes times =
      profiles ? bench::time_ops(world, config, report.repeats) : bench::OpTimes{};
  if (profiles) figures["profile"] = to_json(times);
  report.print(measured, figures,
               fmt::format("{:.1f} audio s/s, a step in ", measured.audio_seconds_per_second));
  if (profiles && !report.as_json) print_table(times);
}

void bench_loss(const comm::World& world, const Words& words) {
  Arguments arguments("bench loss [key=value...] [--json]",
                      "Times the fused joint network and loss, forward and backward.\n\n"
                      "  headroom bench loss --kind rnnt --vocab 8192");
  Report report{.repeats = 5};
  report.declare(arguments);
  bench::LossShape shape;
  std::string kind;
  arguments.flags()("kind", options::value(&kind)->default_value("tdt")->value_name("KIND"),
                    "rnnt or tdt")("batch", bounded(shape.batch, "batch", 1, 100'000),
                                   "Utterances")(
      "frames", bounded(shape.frames, "frames", 1, 1'000'000), "Encoder frames of each")(
      "tokens", bounded(shape.tokens, "tokens", 0, 1'000'000), "Labels of each")(
      "hidden", bounded(shape.hidden, "hidden", 1, 32768), "Width of the joint network")(
      "vocab", bounded(shape.vocabulary, "vocab", 1, 262144), "Tokens, without the blank");
  arguments.show_keys<comm::PlacementConfig>();
  if (!arguments.parse(world, words, 0, 0)) return;
  world.on_leader([&] {
    if (kind != "rnnt" && kind != "tdt") refuse("--kind is `{}`. Give rnnt or tdt.", kind);
    shape.tdt = kind == "tdt";
    report.print(bench::time_loss(arguments.config<comm::PlacementConfig>(), shape, report.repeats),
                 {{"kind", kind}}, "");
  });
}

void bench_io(const comm::World& world, const Words& words) {
  Arguments arguments(
      "bench io [CONFIG] data.train=STORE [key=value...] [--json]",
      "Times opening stores and loading shuffled batches on one thread. It takes the keys of\n"
      "`train`.\n\n  headroom bench io tiny-tdt data.train=train.store");
  Report report{.repeats = 100};
  report.declare(arguments);
  if (!arguments.parse(world, words, 0, 1)) return;
  world.on_leader([&] {
    const fs::path file = arguments.config_file();
    const bench::LoaderSpeed read =
        bench::time_reading(train::Recipe(file, arguments.overrides()).settled(), report.repeats);
    const Json json = {{"utterances", read.utterances},
                       {"open_seconds", read.open_seconds},
                       {"audio_seconds_per_second", read.audio_seconds_per_second},
                       {"rss_bytes", read.peak_resident_bytes}};
    if (report.as_json) return fmt::print("{}\n", to_text(json));
    fmt::print("{} utterances opened in {:.2f} s; {:.0f} audio s/s; peak RSS {}\n", read.utterances,
               read.open_seconds, read.audio_seconds_per_second,
               format_bytes(read.peak_resident_bytes));
  });
}

}  // namespace

ExitStatus bench(const comm::World& world, const Words& words) {
  for (const auto& [name, run] : {std::pair{"step", &bench_step},
                                  {"count", &bench_count},
                                  {"loss", &bench_loss},
                                  {"io", &bench_io},
                                  {"comm", &bench_comm},
                                  {"scaling", &bench_scaling}}) {
    if (words.empty() || words.front() != name) continue;
    run(world, {words.begin() + 1, words.end()});
    return ExitStatus::kDone;
  }
  Arguments arguments("bench step|count|loss|io|comm|scaling ...",
                      "Each has its own help, as in `headroom bench step --help`.\n\n"
                      "  headroom bench step tiny-tdt --json");
  if (!arguments.parse(world, words, 1, SIZE_MAX)) return ExitStatus::kDone;
  throw comm::SharedError(
      ExitStatus::kRefused,
      fmt::format("unknown benchmark `{}`. Give step, count, loss, io, comm or scaling.",
                  words.front()));
}

}  // namespace headroom::cli
