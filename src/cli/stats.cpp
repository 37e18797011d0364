#include "base/log.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/unicode.h"
#include "cli/commands.h"
#include "comm/placement.h"
#include "data/prepare/inspection.h"
#include "data/prepare/prepare.h"
#include "families/open_model.h"
#include "formats/json_file.h"
#include "interop/saved_model.h"

namespace headroom::cli {
namespace {

using data::Statistics;

struct StatsConfig {
  data::OnBad on_bad = data::OnBad::kStop;
  data::SourceOptions source_options;
  fs::path tokenizer, model;
  int threads = 0;

  void declare(Schema& schema) {
    data::declare_on_bad(schema, on_bad);
    source_options.declare(schema);
    schema.add("tokenizer.path", tokenizer, "Count this tokenizer's tokens, not characters");
    schema.add("model.init", model, "Or those of this model's tokenizer");
    schema.add("train.threads", threads, {0, 4096}, "0 takes all the cores");
  }

  std::unique_ptr<data::Tokenizer> open_tokenizer() const {
    if (!model.empty()) return families::open_model(model).tokenizer;
    return tokenizer.empty() ? nullptr : data::load_tokenizer(tokenizer);
  }
};

std::vector<std::pair<const char*, double>> named(const Statistics::Spread& s) {
  return {{"min", s.min}, {"mean", s.mean}, {"p1", s.p1},   {"p10", s.p10},
          {"p25", s.p25}, {"p50", s.p50},   {"p75", s.p75}, {"p90", s.p90},
          {"p95", s.p95}, {"p99", s.p99},   {"max", s.max}};
}

std::vector<std::pair<const char*, const Statistics::Repeats*>> repeats_of(const Statistics& s) {
  return {{"ids", &s.repeated_ids}, {"audio", &s.repeated_audio}, {"texts", &s.repeated_texts}};
}

std::vector<std::pair<const char*, const std::vector<Statistics::Outlier>*>> outliers_of(
    const Statistics& s) {
  return {{"shortest", &s.shortest},
          {"longest", &s.longest},
          {"slowest", &s.slowest},
          {"fastest", &s.fastest}};
}

Json json_of(const Statistics::Spread& spread) {
  Json json;
  for (const auto& [name, value] : named(spread)) json[name] = value;
  return json;
}

Json json_of(Json labels, const Statistics::Amount& amount) {
  labels["utterances"] = amount.utterances;
  labels["seconds"] = amount.seconds;
  return labels;
}

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json json_of(const std::vector<data::CharacterCount>& counts) {
  return array_of(counts, [](const data::CharacterCount& each) {
    return Json{{"character", to_utf8(each.character)}, {"count", each.count}};
  });
}

Json json_of(const data::Inspection& inspection) {
  const Statistics& s = inspection.statistics;
  Json json = json_of(Json::object(), s.total);
  json.update({{"hours", s.total.seconds / 3600},
               {"words", s.words},
               {"characters", s.characters},
               {"tokens", s.tokens},
               {"empty_transcripts", s.empty_transcripts},
               {"skipped", inspection.skipped},
               {"duration", json_of(s.duration)},
               {"tokens_per_second", json_of(s.tokens_per_second)},
               {"alphabet", s.alphabet},
               {"rare_characters", json_of(s.rare_characters)},
               {"unknown_characters", json_of(s.unknown_characters)}});
  json["histogram"] = array_of(s.histogram, [](const Statistics::Bin& bin) {
    return json_of({{"from", bin.from}, {"to", bin.to}}, bin.amount);
  });
  json["sample_rates"] = array_of(s.sample_rates, [](const auto& rate) {
    return json_of({{"rate", rate.first > 0 ? Json(rate.first) : Json()}}, rate.second);
  });
  for (const auto& [name, repeats] : repeats_of(s)) {
    json["duplicates"][name] = {
        {"count", repeats->count},
        {"largest", array_of(repeats->largest, [](const auto& group) {
           return Json{{"utterances", group.utterances}, {"ids", group.ids}};
         })}};
  }
  for (const auto& [name, few] : outliers_of(s)) {
    json["outliers"][name] = array_of(*few, [](const Statistics::Outlier& each) {
      return Json{{"id", each.id}, {"seconds", each.seconds}, {"tokens", each.tokens}};
    });
  }
  json["bad_entries"] = array_of(inspection.report.listed(), [](const data::BadEntry& bad) {
    return Json{
        {"file", bad.file}, {"line", bad.line}, {"reason", bad.reason}, {"message", bad.message}};
  });
  return json;
}

void print_row(std::string_view label, std::string_view text) {
  fmt::print("{:<20}{}\n", label, printable(text));
}

void print_spreads(const Statistics& s, std::string_view token) {
  std::string names, seconds, pace;
  for (const auto& [name, value] : named(s.duration)) {
    names += fmt::format("{:>7}", name);
    seconds += fmt::format(" {:>6.{}f}", value, value < 1000 ? 2 : 0);
  }
  for (const auto& each : named(s.tokens_per_second)) pace += fmt::format(" {:>6.1f}", each.second);
  print_row("", names);
  print_row("seconds", seconds);
  print_row(fmt::format("{}s/s", token), pace);
}

void print_histogram(const std::vector<Statistics::Bin>& bins) {
  constexpr int64_t kWidth = 40;
  int64_t most = 1;
  for (const Statistics::Bin& bin : bins) most = std::max(most, bin.amount.utterances);
  for (const auto& [from, to, amount] : bins) {
    print_row(fmt::format("{:>5} to {} s", from, to),
              fmt::format("{:>9} {:>10.3f} h  {}", amount.utterances, amount.seconds / 3600,
                          std::string((amount.utterances * kWidth + most - 1) / most, '#')));
  }
}

void print_findings(const Statistics& s, std::string_view token) {
  Words rates;
  for (const auto& [rate, amount] : s.sample_rates) {
    rates.push_back(fmt::format("{} x{}", rate > 0 ? fmt::format("{} Hz", rate) : "not stated",
                                amount.utterances));
  }
  print_row("sample rates", join(rates, ", "));
  print_row("empty transcripts", std::to_string(s.empty_transcripts));
  print_row("rare characters", s.rare_characters.empty() ? "none" : describe(s.rare_characters));
  if (!s.unknown_characters.empty()) print_row("tokenizer lacks", describe(s.unknown_characters));
  for (const auto& [name, repeats] : repeats_of(s)) {
    std::string text = std::to_string(repeats->count);
    if (repeats->count > 0) {
      const Statistics::Repeats::Group& group = repeats->largest.front();
      text +=
          fmt::format("; the largest group has {}: {}{}", group.utterances, join(group.ids, ", "),
                      group.utterances > std::ssize(group.ids) ? ", ..." : "");
    }
    print_row(fmt::format("repeated {}", name), text);
  }
  for (const auto& [name, few] : outliers_of(s)) {
    if (!few->empty()) fmt::print("\n");
    for (const Statistics::Outlier& each : *few) {
      print_row(&each == few->data() ? name : "",
                fmt::format("{:>8.2f} s {:>6} {}s  {}", each.seconds, each.tokens, token, each.id));
    }
  }
}

void print(const data::Inspection& inspection, std::string_view token) {
  const Statistics& s = inspection.statistics;
  fmt::print("{} utterances, {:.3f} h, {} words, {} different characters; {} skipped\n\n",
             s.total.utterances, s.total.seconds / 3600, s.words, s.alphabet, inspection.skipped);
  print_spreads(s, token);
  fmt::print("\n");
  print_histogram(s.histogram);
  fmt::print("\n");
  print_findings(s, token);
}

}  // namespace

Keys stats_keys() { return keys_of<StatsConfig>(); }

ExitStatus stats(const comm::World& world, const Words& words) {
  Arguments arguments(
      "stats DATA... [key=value...] [--json]",
      "Reads all of a store or a source, and says what it holds and what is wrong with it. It\n"
      "verifies every checksum, and writes no file.\n\n  headroom stats train.jsonl");
  bool as_json = false;
  arguments.flags()("json", options::bool_switch(&as_json), "Print JSON");
  arguments.show_keys<StatsConfig>();
  if (!arguments.parse(world, words, 1, SIZE_MAX)) return ExitStatus::kDone;
  world.on_leader([&] {
    const auto config = arguments.config<StatsConfig>();
    const auto tokenizer = config.open_tokenizer();
    const data::Inspection inspection = data::inspect(
        {arguments.operands().begin(), arguments.operands().end()}, config.source_options,
        tokenizer.get(), comm::share_of_cores({}, {.threads = config.threads}));
    const data::Report& report = inspection.report;
    if (inspection.statistics.total.utterances == 0) report.refuse_bad_entries(false);
    report.log_remarks();
    if (as_json) {
      fmt::print("{}\n", to_text(json_of(inspection)));
    } else {
      print(inspection, tokenizer ? "token" : "character");
    }
    if (inspection.newly_bad > 0 && config.on_bad == data::OnBad::kStop) {
      report.refuse_bad_entries(true);
    }
    if (report.rejected() > 0) log::warn("left out {}", report.listing());
    if (!inspection.refusal.empty()) refuse("{}", inspection.refusal);
  });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
