#include "tests/simulator/card/settings.h"

#include <cuda_runtime_api.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <map>
#include <sstream>

#include "base/units.h"
#include "tests/simulator/card/violation.h"

namespace headroom::sim {
namespace {

struct CardModel {
  const char* key;
  const char* name;
  int capability, multiprocessors;
  int64_t memory;
};

constexpr std::array kCardModels = {CardModel{"h100", "H100", 90, 132, 81559 * kMiB},
                                    CardModel{"b200", "B200", 100, 148, 180 * kGiB},
                                    CardModel{"a100", "A100", 80, 108, 40 * kGiB},
                                    CardModel{"a10g", "A10G", 86, 80, 23028 * kMiB},
                                    CardModel{"t4", "T4", 75, 40, 15 * kGiB},
                                    CardModel{"v100", "V100", 70, 80, 16 * kGiB},
                                    CardModel{"k80", "K80", 37, 13, 11 * kGiB}};

int launcher_number(std::initializer_list<const char*> variables, int otherwise) {
  for (const char* variable : variables) {
    if (const char* value = std::getenv(variable)) return static_cast<int>(leading_integer(value));
  }
  return otherwise;
}

bool choose_card(Settings& settings, std::string_view key) {
  for (const CardModel& model : kCardModels) {
    if (key != model.key) continue;
    settings.card_name = fmt::format("simulated {}", model.name);
    settings.capability = model.capability;
    settings.multiprocessors = model.multiprocessors;
    settings.memory = model.memory;
    return true;
  }
  return false;
}

// False for a value that it does not understand.
using Reader = std::function<bool(const std::string&)>;

template <class Value, class Parse>
Reader reader(Value& value, Parse parse) {
  return [&value, parse](const std::string& text) {
    const auto parsed = parse(text);
    if (parsed) value = static_cast<Value>(*parsed);
    return parsed.has_value();
  };
}

std::optional<std::string> any_text(const std::string& text) { return text; }

std::optional<Failure> parse_failure(const std::string& text) {
  if (text == "error") return Failure::kError;
  if (text == "memory") return Failure::kMemory;
  if (text == "hang") return Failure::kHang;
  return text == "lost" ? std::optional(Failure::kLost) : std::nullopt;
}

std::map<std::string, Reader> readers_of(Settings& s) {
  return {{"seed", reader(s.seed, parse_number)},
          {"cards", reader(s.cards, parse_number)},
          {"card", [&s](const std::string& text) { return choose_card(s, text); }},
          {"memory", reader(s.memory, parse_bytes)},
          {"any_code", reader(s.any_code, parse_number)},
          {"taken", reader(s.taken, parse_bytes)},
          {"taken_from_call", reader(s.taken_from_call, parse_number)},
          {"driver", reader(s.driver, parse_number)},
          {"cublas", reader(s.cublas, parse_number)},
          {"cudnn", reader(s.cudnn, parse_number)},
          {"cudnn_extra", reader(s.cudnn_extra, parse_bytes)},
          {"fail", reader(s.fail, any_text)},
          {"fail_with", reader(s.fail_with, parse_failure)},
          {"wrong", reader(s.wrong, any_text)},
          {"skip", reader(s.skip, any_text)},
          {"slow", reader(s.slow, any_text)},
          {"sample", reader(s.sample, parse_number)},
          {"links", reader(s.links, any_text)},
          {"report", reader(s.report, any_text)},
          {"sites", reader(s.lists_sites, parse_number)}};
}

Settings read_settings() {
  Settings settings{
      .rank = launcher_number({"OMPI_COMM_WORLD_RANK", "SLURM_PROCID"}, 0),
      .cards = launcher_number({"OMPI_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}, 1),
      .driver = CUDART_VERSION,
      .cublas = 130000,
      .cudnn = 91400};
  choose_card(settings, "h100");
  const std::map<std::string, Reader> readers = readers_of(settings);
  const char* text = std::getenv("HEADROOM_SIM");
  std::istringstream words(text != nullptr ? text : "");
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    const size_t key_end = word.find_first_of("@=");
    const auto found = readers.find(word.substr(0, key_end));
    if (equals == std::string::npos || found == readers.end())
      violation("HEADROOM_SIM has `{}`, which is no KEY=VALUE of docs/simulator.md", word);
    if (key_end < equals && leading_integer(word.substr(key_end + 1)) != settings.rank) continue;
    if (!found->second(word.substr(equals + 1)))
      violation("HEADROOM_SIM has `{}`; docs/simulator.md lists the values of that key", word);
  }
  return settings;
}

}  // namespace

// Like all of the simulator's state it is never destroyed, since calls may come during the exit.
const Settings& settings() {
  static const auto* const all = new Settings(read_settings());
  return *all;
}

}  // namespace headroom::sim
