#include "train/setup/vocabulary.h"

#include <sstream>
#include "base/log.h"
#include "base/text.h"
#include "data/prepare/tokenizer_training.h"
#include "data/text/characters.h"
#include "interop/new_head.h"
#include "interop/new_vocabulary.h"
#include "io/names.h"

namespace headroom::train {
namespace {

using Change = data::TokenizerConfig::Change;

// Only a tokenizer from tokenizer.path can be of the wrong kind.
void require_control_tokens(const Config& config, const data::Tokenizer& tokenizer,
                            const std::vector<data::ControlToken>& controls) {
  const auto* bytes = dynamic_cast<const data::ByteBpe*>(&tokenizer);
  const std::string path = config.tokenizer.path.string();
  const char* title = config.model.family().traits().title;
  if (bytes != nullptr && controls.empty())
    refuse("{}: {} cannot use a ByteLevel tokenizer. Give a SentencePiece model.", path, title);
  if (controls.empty()) return;
  const int first = tokenizer.size() - static_cast<int>(controls.size());
  if (bytes != nullptr && bytes->id_of(controls.front().text) == first &&
      bytes->id_of(controls.back().text) == tokenizer.size() - 1)
    return;
  refuse(
      "{}: {} needs a ByteLevel tokenizer that ends in this config's {} control tokens, from {} to "
      "{}. Leave tokenizer.path out to learn one.",
      path, title, controls.size(), controls.front().text, controls.back().text);
}

// `inherited` is the tokenizer of model.init, or null.
void learn_tokenizer(const Config& config, const data::Tokenizer* inherited,
                     const data::Corpus& training, const fs::path& folder) {
  if (!config.model.transcribes()) return data::character_tokenizer({})->save(folder);
  const std::vector<data::ControlToken> controls = config.model.family().control_tokens();
  const auto learned = inherited != nullptr && config.tokenizer.change == Change::kExtend
                           ? data::extend_tokenizer(*inherited, training)
                       : controls.empty()
                           ? data::train_tokenizer(config.tokenizer, training)
                           : data::train_byte_tokenizer(config.tokenizer, training, controls);
  require_control_tokens(config, *learned, controls);
  io::remove(folder);
  learned->save(folder);
}

nn::ModelConfig without_adapters(nn::ModelConfig model) {
  model.lora = {};
  return model;
}

// Collective. Each rank scans a portion of the transcripts.
void check_characters(const comm::World& world, const data::Tokenizer& tokenizer,
                      const data::Corpus& corpus, data::Use use) {
  data::UnknownTally own;
  world.together([&] {
    own = data::tally_unknown(tokenizer, corpus, {world.rank(), world.size()});
  });
  const data::UnknownTally all{world.concatenate(own.unknown),
                               static_cast<int64_t>(world.sum(own.characters))};
  world.on_leader([&] { data::report_unknown_characters(all, corpus.size(), use); });
}

// Collective. Only rank 0 gets the result.
nn::Family::TrainingText survey_text(const comm::World& world, const Config& config,
                                     const data::Tokenizer& tokenizer, const data::Corpus& corpus) {
  const data::Portion portion{world.rank(), world.size()};
  std::set<int32_t> tokens;
  std::string languages;
  world.patiently([&] {
    corpus.for_each_text(
        [&](int64_t /*index*/, std::string_view text) {
          for (const int32_t id : tokenizer.encode(text)) tokens.insert(id);
        },
        portion);
    for (const auto& [language, first] : corpus.languages(portion)) {
      const bool is_known = !language.empty() && config.model.family().takes_language(language);
      languages += (is_known ? language : config.language) + "\n";
    }
  });
  nn::Family::TrainingText text{std::vector<bool>(tokenizer.size())};
  for (const int32_t id : world.concatenate(std::vector(tokens.begin(), tokens.end())))
    text.has_token[id] = true;
  std::istringstream lines(join(world.collect(languages), ""));
  for (std::string line; std::getline(lines, line);) text.languages.insert(line);
  return text;
}

// Collective.
void suit_decoder_to_text(const comm::World& world, Config& config,
                          const data::Tokenizer& tokenizer, const data::Corpus& corpus) {
  const nn::Family::TrainingText text = survey_text(world, config, tokenizer, corpus);
  std::string overrides;
  world.on_leader([&] {
    for (const auto& [key, value, reason] : config.model.family().choices_for(text)) {
      if (config.given.contains(key)) continue;
      log::info("changing {}, since {}", key, reason);
      overrides += fmt::format("{}={}\n", key, value);
    }
  });
  world.broadcast(overrides);
  std::istringstream lines(overrides);
  for (std::string line; std::getline(lines, line);) {
    Setting setting = parse_override(line);
    if (!setting.is_list)
      setting.values.resize(1);  // No value at all would keep the inherited one.
    config.model = configured({setting}, config.model);
  }
}

}  // namespace

void settle_vocabulary(const comm::World& world, Start& start, const data::Corpus& training,
                       const data::Corpus* validation, const fs::path& folder) {
  Config& config = start.config;
  auto& weights = start.initial_weights;
  const bool checks_transcripts = !start.resumed && config.model.transcribes();
  const bool gets_head = weights && !start.tokenizer;
  std::unique_ptr<data::Tokenizer> inherited;
  if (weights && config.model.transcribes() && config.tokenizer.change != Change::kKeep)
    inherited = std::move(start.tokenizer);

  world.on_leader([&] {
    if (checks_transcripts) data::require_transcripts(training);
    if (!start.resumed && !start.tokenizer)
      learn_tokenizer(config, inherited.get(), training, folder);
  });
  world.together([&] {
    if (!start.tokenizer) start.tokenizer = data::load_tokenizer(folder);
  });
  const data::Tokenizer& tokenizer = *start.tokenizer;
  if (checks_transcripts) {
    check_characters(world, tokenizer, training, data::Use::kTraining);
    if (validation != nullptr) check_characters(world, tokenizer, *validation, data::Use::kScoring);
  }
  if (weights && config.model.has_decoder())
    suit_decoder_to_text(world, config, tokenizer, training);

  world.together([&] {
    const int mel_bins = config.features.mel_bins;
    if (inherited) {
      weights = interop::with_vocabulary(std::move(weights), without_adapters(config.model),
                                         mel_bins, *inherited, tokenizer, config.seed);
    } else if (config.model.vocabulary != 0 && config.model.vocabulary != tokenizer.size()) {
      refuse("model.vocabulary is {}, but the tokenizer has {} pieces. Leave model.vocabulary out.",
             config.model.vocabulary, tokenizer.size());
    }
    config.model.vocabulary = tokenizer.size();
    if (!gets_head) return;
    log::info("model.init is only pre-trained; it gets a new head for {} pieces", tokenizer.size());
    weights = interop::with_other_heads(std::move(weights), start.initial_model,
                                        without_adapters(config.model), mel_bins, config.seed);
  });
}

}  // namespace headroom::train
