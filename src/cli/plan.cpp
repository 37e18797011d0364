#include "base/log.h"
#include "cli/commands.h"
#include "cli/forecast.h"
#include "cli/page_file.h"
#include "formats/json_file.h"
#include "graph/ir/printer.h"
#include "report/pages.h"

namespace headroom::cli {
namespace {

constexpr const char* kStandardOutput = "-";

Json to_json(const Forecast& forecast) {
  const plan::MemoryPlan& plan = forecast.plan;
  Json json = {{"fits", plan.refusal.empty()},
               {"parameters", forecast.parameters},
               {"sharding", plan.placement.shards()},
               {"sharded_weights", plan.placement.shards_weights()},
               {"sharding_group", plan.placement.group},
               {"offload", plan.placement.offloaded},
               {"strategy", plan.strategy},
               {"warnings", plan.warnings},
               {"oversize", Json::array()},
               {"too_long", Json::array()}};
  for (const train::Choice& choice : forecast.chosen) json["chosen"][choice.key] = choice.value;
  if (forecast.steps > 0) json["steps"] = forecast.steps;
  if (forecast.step_seconds > 0) json["estimated_step_seconds"] = forecast.step_seconds;
  if (forecast.step_seconds > 0 && forecast.steps > 0)
    json["estimated_seconds"] = forecast.step_seconds * static_cast<double>(forecast.steps);
  if (!plan.refusal.empty()) json["refusal"] = plan.refusal;
  for (const int64_t index : plan.oversize)
    json["oversize"].push_back(forecast.preview.workload().id(index));
  for (const int64_t index : forecast.too_long)
    json["too_long"].push_back(forecast.preview.workload().id(index));
  for (const plan::RankPlan& rank : plan.ranks) {
    json["ranks"].push_back({{"limit_bytes", rank.limits.device},
                             {"state_bytes", rank.state()},
                             {"planned_bytes", rank.planned()},
                             {"margin_bytes", rank.margin},
                             {"longest_utterance_seconds", rank.longest_seconds},
                             {"weight_bytes", rank.weights},
                             {"gradient_bytes", rank.gradients},
                             {"optimizer_bytes", rank.optimizer},
                             {"activation_bytes", rank.arena.reserved - rank.workspace},
                             {"workspace_bytes", rank.workspace},
                             {"host_bytes", rank.host},
                             {"checkpoint_copy_bytes", plan.checkpoint_copy},
                             {"micro_batches", rank.micro_batches},
                             {"recomputed_blocks", rank.recomputed_blocks}});
  }
  return json;
}

// --html takes the next word only if that names a page.
Words with_page_named(Words words) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--html" && (i + 1 == words.size() || !names_page(words[i + 1])))
      words[i] += fmt::format("={}", kStandardOutput);
  }
  return words;
}

void show_plan(const Arguments& arguments, int ranks, const std::string& card, bool as_json,
               bool as_graph, const std::string& page_file) {
  const bool prints_page = page_file == kStandardOutput;
  if (as_json && prints_page)
    refuse("--json and --html would both print. Give --html a file, such as plan.html.");
  if (as_graph && (as_json || !page_file.empty()))
    refuse("--graph prints only the graph. Leave --json and --html out.");
  const fs::path file = arguments.config_file();
  const train::Config config = train::Recipe(file, arguments.overrides()).settled();
  if (ranks == 0) ranks = std::max(1, static_cast<int>(config.memory.device.size()));
  const Forecast forecast(config, ranks, run::default_cpu_limit(ranks),
                          card.empty() ? nullptr : &card_named(card));
  if (as_graph) {
    const train::TrainingGraph& built = *forecast.training_graph;
    return fmt::print("{}", graph::to_text(built.network->graph(), built.model->parameters));
  }
  const auto page = [&] {
    return report::plan_page(file.stem().string(), forecast.headline(), forecast.plan,
                             forecast.profiles());
  };
  if (prints_page) {
    log::info("{}", forecast.text());
    fmt::print("{}", page());
  } else {
    if (!page_file.empty()) write_page(page_file, page());
    fmt::print("{}\n", as_json ? to_text(to_json(forecast)) : forecast.text());
  }
  if (!forecast.plan.refusal.empty()) refuse("{}", forecast.plan.refusal);
}

}  // namespace

ExitStatus plan(const comm::World& world, const Words& words) {
  Arguments arguments(
      "plan CONFIG [key=value...] [--ranks N] [--card NAME] [--json] [--html [PAGE]] [--graph]",
      "Shows each rank's memory and the strategy, with no GPU and no MPI launch. It takes the\n"
      "keys of `train`. The status is 2 if nothing fits.\n\n"
      "  headroom plan parakeet-tdt-1.1b train.steps=100000 --card a100-80 --ranks 64\n"
      "  headroom plan parakeet-tdt-1.1b device=cuda memory.device=11GiB --html plan.html");
  int ranks = 0;
  bool as_json = false, as_graph = false;
  std::string card, page_file;
  arguments.flags()("ranks", bounded(ranks, "ranks", 1, kMostRanks),
                    "Ranks in all; by default, one for each size in memory.device")(
      "card", options::value(&card)->value_name("NAME"), card_help().c_str())(
      "json", options::bool_switch(&as_json), "Print JSON")(
      "graph", options::bool_switch(&as_graph),
      "Print the training graph after its fusion passes, and not the plan")(
      "html", options::value(&page_file)->value_name("[PAGE]"),
      "Draw memory across a step: in PAGE, which ends in .html, or else on standard output");
  if (arguments.parse(world, with_page_named(words), 1, 1))
    world.on_leader([&] { show_plan(arguments, ranks, card, as_json, as_graph, page_file); });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
