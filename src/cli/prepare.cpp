#include <malloc.h>

#include "cli/commands.h"
#include "cli/shipped.h"
#include "comm/watchdog.h"
#include "families/hub_models.h"
#include "families/open_model.h"
#include "run/datasets.h"
#include "train/setup/config.h"
#include "train/setup/filters.h"

namespace headroom::cli {

namespace {

std::unique_ptr<data::Tokenizer> tokenizer_of(const train::Config& config) {
  if (!config.tokenizer.path.empty()) return data::load_tokenizer(config.tokenizer.path);
  return config.init.empty() ? nullptr : families::open_model(config.init).tokenizer;
}

}  // namespace

Keys prepare_keys() { return keys_of<train::FilterConfig>(); }

ExitStatus prepare(const comm::World& world, const Words& words) {
  Arguments arguments(
      "prepare SOURCE... --out STORE [--config CONFIG] [key=value...]",
      "Imports a corpus into an HDF5 store; alone or under MPI. If it is interrupted, the same\n"
      "command goes on. It takes the keys of `train`, of which features.*, model.init, data.*,\n"
      "train.threads and cluster.timeout_seconds count, and the filters below.\n\n"
      "  headroom prepare train.jsonl --out train.store --config tiny-tdt");
  std::string store;
  std::string file;
  std::string shard_size;
  arguments.flags()("out", options::value(&store)->required()->value_name("STORE"),
                    "The store's folder")("config", options::value(&file)->value_name("CONFIG"),
                                          "Store this config's features, not waveforms")(
      "shard-size", options::value(&shard_size)->default_value("256MiB")->value_name("SIZE"),
      "What a rank holds in memory, and loses if it is killed");
  arguments.show_keys<train::FilterConfig>();
  if (!arguments.parse(world, words, 1, SIZE_MAX)) return ExitStatus::kDone;

  train::Config config;
  const int64_t shard_bytes = parse_bytes(shard_size).value_or(0);
  train::FilterConfig filters;
  std::optional<train::Recipe> recipe;
  world.together([&] {
    Words overrides;
    Settings of_filters;
    for (const std::string& word : arguments.overrides()) {
      word.starts_with("filter") ? of_filters.push_back(parse_override(word))
                                 : overrides.push_back(word);
    }
    filters = configured<train::FilterConfig>(of_filters);
    config = recipe.emplace(find_config(file), overrides).config();
  });
  families::fetch_model(world, config.init);
  std::shared_ptr<const data::Tokenizer> tokenizer;
  world.together([&] {
    if (recipe)
      config = recipe->settled_for({arguments.operands().begin(), arguments.operands().end()});
    if (filters.counts_tokens()) tokenizer = tokenizer_of(config);
    if (shard_bytes < 1 || shard_bytes > 4 * kGiB) {
      refuse("--shard-size is `{}`. Give a size with its unit, up to 4GiB.", shard_size);
    }
  });
  comm::heartbeat::enter(comm::heartbeat::Phase::kPreparing);
  const comm::Watchdog watchdog(world.rank(), config.cluster.timeout_seconds);
  // Mapping fresh pages for every utterance would take a tenth of the time. Nothing trains in this
  // process afterwards, so it may keep the holes that this leaves in its heap.
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 32 * kMiB);
  const Words& overrides = arguments.overrides();
  const bool wants_features =
      !file.empty() || !config.init.empty() ||
      std::any_of(overrides.begin(), overrides.end(),
                  [](const std::string& setting) { return setting.starts_with("features."); });
  data::PrepareOptions wanted{
      .sources = {arguments.operands().begin(), arguments.operands().end()},
      .out = store,
      .front_end = wants_features ? config.stored_front_end() : std::nullopt,
      .on_bad = config.on_bad,
      .threads = comm::share_of_cores(world, config.placement),
      .shard_bytes = shard_bytes,
      .source_options =
          config.model.transcribes() ? config.source_options : config.speech_source_options()};
  train::add_filter(world, filters, tokenizer, wanted);
  const data::StoreSummary summary = run::prepare_store(world, wanted);
  if (world.leads()) {
    fmt::print("{}: {} utterances, {:.3f} h, {} of {}; {} skipped{}\n", store, summary.utterances,
               summary.seconds / 3600, format_bytes(summary.bytes),
               data::read_catalog(store).front_end.empty() ? "waveforms" : "features",
               summary.skipped,
               summary.filtered > 0 ? fmt::format(", {} filtered out", summary.filtered) : "");
  }
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
