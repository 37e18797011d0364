#include "optim/tuning.h"

#include <charconv>
#include <cmath>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace headroom::optim {
namespace {

constexpr char kStepMark = '@';
constexpr char kFactorMark = '=';

std::string pattern_in(const std::string& rule) {
  return std::string(trim(rule.substr(0, rule.find_first_of({kStepMark, kFactorMark}))));
}

template <class Number>
std::optional<Number> number_in(const std::string& rule, char mark) {
  const size_t at = rule.find(mark);
  if (at == std::string::npos) return std::nullopt;
  const std::string_view text = trim(std::string_view(rule).substr(at + 1));
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const bool is_sound =
      error == std::errc() && end == text.end() && number >= 0 && std::isfinite(number);
  return is_sound ? std::optional(number) : std::nullopt;
}

template <class Number>
Number value_for(const std::string& name, const std::vector<std::string>& rules, char mark,
                 Number value) {
  for (const std::string& rule : rules) {
    if (names_or_contains(pattern_in(rule), name))
      value = number_in<Number>(rule, mark).value_or(value);
  }
  return value;
}

std::vector<std::string> names_and_modules(const graph::ParameterSet& parameters) {
  std::set<std::string> names;
  for (const graph::NamedTensor& tensor : parameters.parameters()) {
    for (size_t end = tensor.name.size(); end != std::string::npos;
         end = tensor.name.rfind('.', end - 1))
      names.insert(tensor.name.substr(0, end));
  }
  return {names.begin(), names.end()};
}

}  // namespace

void Tuning::declare(Schema& schema) {
  schema.add(
      "train.freeze", frozen,
      [](const std::string& rule) { return !rule.empty() && pattern_in(rule) == rule; },
      "a pattern, such as encoder.layers.0, or a list of them", "Tensors that never learn");
  schema.add(
      "train.freeze_until", held,
      [](const std::string& rule) { return number_in<int64_t>(rule, kStepMark).has_value(); },
      "PATTERN@STEP, such as encoder@1000, or a list of them",
      "PATTERN@STEP: tensors that learn only after that step");
  schema.add(
      "schedule.factors", factors,
      [](const std::string& rule) { return number_in<double>(rule, kFactorMark).has_value(); },
      "PATTERN=FACTOR, such as encoder=0.1, or a list of them",
      "PATTERN=FACTOR: multiplies the learning rate of these tensors");
}

bool Tuning::is_frozen(const std::string& name) const {
  return std::any_of(frozen.begin(), frozen.end(),
                     [&](const std::string& pattern) { return names_or_contains(pattern, name); });
}

void Tuning::check(const graph::ParameterSet& parameters) const {
  const std::vector<graph::NamedTensor>& tensors = parameters.parameters();
  for (const Setting& setting : settings_of(*this)) {
    for (const std::string& rule : setting.values) {
      const std::string pattern = pattern_in(rule);
      if (std::any_of(tensors.begin(), tensors.end(),
                      [&](const auto& tensor) { return names_or_contains(pattern, tensor.name); }))
        continue;
      refuse("{} has `{}`, which matches no tensor of this model. Did you mean {}?", setting.key,
             pattern, nearest(pattern, names_and_modules(parameters)));
    }
  }
  if (parameters.flat_size() == 0) refuse("train.freeze leaves nothing to train. Freeze less.");
}

std::vector<std::string> Tuning::held_throughout(int64_t updates) const {
  std::vector<std::string> rules = held;
  std::erase_if(rules, [&](const std::string& rule) {
    return number_in<int64_t>(rule, kStepMark) < updates;
  });
  return rules;
}

std::vector<Tuning::Stretch> Tuning::stretches(const graph::ParameterSet& parameters,
                                               int64_t flat_size) const {
  std::vector<Stretch> all;
  for (const graph::NamedTensor& tensor : parameters.parameters()) {
    if (tensor.frozen()) continue;
    const Stretch next{{tensor.offset},
                       value_for(tensor.name, factors, kFactorMark, 1.0),
                       value_for(tensor.name, held, kStepMark, int64_t{0})};
    if (all.empty() || all.back().rate_factor != next.rate_factor ||
        all.back().held_updates != next.held_updates) {
      all.push_back(next);
    }
  }
  for (size_t i = 0; i < all.size(); ++i)
    all[i].span.count =
        (i + 1 < all.size() ? all[i + 1].span.first : flat_size) - all[i].span.first;
  return all;
}

}  // namespace headroom::optim
