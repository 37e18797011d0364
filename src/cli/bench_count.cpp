#include "bench/count.h"
#include "cli/commands.h"
#include "cli/forecast.h"
#include "formats/json_file.h"
#include "train/setup/fine_tuning.h"

namespace headroom::cli {
namespace {

using NamedCount = std::pair<std::string, WorkCount>;

Json to_json(const WorkCount& count) {
  return {{"launches", count.launches},
          {"products", count.products},
          {"copies", count.copies},
          {"calls", count.calls()},
          {"other_bytes", count.other_bytes},
          {"flops", count.flops},
          {"unaligned_products", count.unaligned},
          {"estimated_milliseconds", 1000 * count.seconds}};
}

void print_counts(const std::vector<NamedCount>& rows) {
  fmt::print("{:<34}{:>9}{:>9}{:>8}{:>10}{:>9}{:>14}\n", "", "launches", "products", "copies",
             "other GB", "TFLOP", "estimated ms");
  for (const auto& [name, count] : rows) {
    fmt::print("{:<34}{:>9}{:>9}{:>8}{:>10.2f}{:>9.2f}{:>14.2f}\n", name, count.launches,
               count.products, count.copies, static_cast<double>(count.other_bytes) / 1e9,
               static_cast<double>(count.flops) / 1e12, 1000 * count.seconds);
  }
}

void show_count(const Arguments& arguments, const Card& card, bool as_json) {
  train::Config config = train::Recipe(arguments.config_file(), arguments.overrides()).settled();
  train::choose_fine_tuning(config, nullptr, nullptr);
  const bench::StepCount step = bench::count_step(config, card);
  std::vector<NamedCount> rows(step.by_name.begin(), step.by_name.end());
  std::ranges::stable_sort(rows, std::greater{},
                           [](const NamedCount& row) { return row.second.seconds; });

  if (as_json) {
    Json json = {{"card", card.name},
                 {"precision", name_of(step.type)},
                 {"audio_seconds", step.audio_seconds},
                 {"micro_batches", step.micro_batches}};
    json.update(to_json(step.total));
    for (const auto& [name, count] : rows) json["by_name"][name] = to_json(count);
    return fmt::print("{}\n", to_text(json));
  }
  rows.emplace_back("all", step.total);
  print_counts(rows);
  fmt::print(
      "That is one step of {:.0f} s of audio in {}, in {} micro-batch{}. The times are estimates "
      "for the {}, not measurements.\n",
      step.audio_seconds, name_of(step.type), step.micro_batches,
      step.micro_batches == 1 ? "" : "es", card.name);
}

}  // namespace

void bench_count(const comm::World& world, const Words& words) {
  Arguments arguments("bench count CONFIG [key=value...] --card NAME [--json]",
                      "Counts the work of one rank's training step on a card, with no GPU, and "
                      "estimates its time.\n"
                      "The step is like one of `bench step`. It takes the keys of `train`.\n\n"
                      "  headroom bench count parakeet-tdt-1.1b batch.seconds=600 --card h100");
  std::string card;
  bool as_json = false;
  arguments.flags()("card", options::value(&card)->required()->value_name("NAME"),
                    card_help().c_str())("json", options::bool_switch(&as_json), "Print JSON");
  if (arguments.parse(world, words, 1, 1))
    world.on_leader([&] { show_count(arguments, card_named(card), as_json); });
}

}  // namespace headroom::cli
