#include "train/setup/config.h"

#include "base/log.h"
#include "base/text.h"
#include "data/prepare/foreign_features.h"
#include "data/sampling/groups.h"
#include "families/open_model.h"
#include "nn/languages.h"
#include "train/setup/foreign_keys.h"

namespace headroom::train {
namespace {

// Of train.steps and train.epochs, the one given last holds.
void drop_earlier_length(Settings& settings) {
  const auto is_length = [](const Setting& setting) {
    return (setting.key == "train.steps" || setting.key == "train.epochs") &&
           !setting.values.empty() && parse_number(setting.values.front()) != 0;
  };
  const auto last = std::find_if(settings.rbegin(), settings.rend(), is_length);
  if (last == settings.rend()) return;
  settings.push_back({.key = last->key == "train.steps" ? "train.epochs" : "train.steps"});
}

void check_model_suits_the_rest(const Config& config) {
  config.model.validate_for_training(config.features);
  nn::require_known_language(config.model, config.language);
  // A published model comes with its front end, and may still be tuned for whole utterances.
  if (config.model.streaming() && config.init.empty() &&
      config.features.normalize != data::FrontEndConfig::Normalization::kNone)
    refuse(
        "this model is causal, but could never stream, because features.normalize looks at the "
        "whole utterance. Set features.normalize=none.");
  if (config.model.family().learns_times() && config.augmentation.moves_times()) {
    refuse(
        "this run learns timestamps, which augment.speed, augment.time_stretch, augment.silence "
        "and augment.trim_silence would make wrong. Leave those out.");
  }
  if (config.model.lora && config.optimizer.kind == optim::OptimizerConfig::Kind::kScaledAdam)
    refuse(
        "ScaledAdam scales its steps by a tensor's size, and an adapter starts as zeros, so it "
        "would learn nothing. Use the recipe `finetune`, or set optimizer.kind=adamw and a "
        "learning rate for that.");
  const nn::LoraConfig& lora = config.model.lora;
  if (!lora && (!lora.patterns.empty() || !lora.also_train.empty() || lora.dropout > 0 ||
                lora.alpha != nn::LoraConfig{}.alpha))
    refuse(
        "model.lora.rank is 0, so the other keys of model.lora would do nothing. Set it, such as "
        "to 16.");
  if (config.crop_seconds > 0 && config.model.transcribes()) {
    refuse(
        "cropped audio no longer matches its transcript, so only pre-training can crop. Set "
        "data.crop_seconds=0.");
  }
  if (config.crop_seconds > 0 && config.augmentation.trim_silence)
    refuse("data.crop_seconds and augment.trim_silence do not go together. Leave one out.");
  if (config.loss.pruning.range > 0 && config.model.has_transducer() &&
      !config.model.is_stateless()) {
    refuse(
        "the pruned loss needs model.transducer.predictor=stateless. For this model, set "
        "loss.pruning.range=0.");
  }
}

void use_usual_dropout(nn::ModelConfig& model) {
  if (!model.family().traits().fine_tunes_with_dropout) return;
  nn::DropoutRates& rates = model.dropout;
  rates.subsampling = rates.encoder = rates.attention = 0.1;
  rates.predictor = rates.joint = 0.2;
  // Transformers' Parakeet configs ask for LayerDrop, but NeMo trained the weights without it.
  rates.layer = 0;
}

// An adapter could not give a head rows for new pieces.
void train_heads_in_full(Config& config) {
  nn::ModelConfig model = config.model;
  model.vocabulary = config.assumed_vocabulary();
  std::vector<std::string>& trained = config.model.lora.also_train;
  for (const std::string& head : nn::build_model(model, config.features.mel_bins)->head_modules()) {
    if (std::ranges::count(trained, head) == 0) trained.push_back(head);
  }
}

}  // namespace

void Config::declare(Schema& schema) {
  schema.add("model.init", init, "A model to start from, with its architecture and tokenizer");
  schema.add(
      "model.init_without", init_without, [](const std::string& name) { return !name.empty(); },
      "an option's name", "Its training options that headroom lacks, and may go without");
  schema.add_choice("model.init_dropout", init_dropout, {"own", "usual"},
                    "The defaults of model.dropout.*: its own rates, or those that its family is "
                    "usually fine-tuned with");
  model.declare(schema);
  features.declare(schema);
  tokenizer.declare(schema);
  schema.add("data.train", train_data, "Stores or manifests");
  schema.add("data.weights", weights, {1e-6, 1e12},
             "For each of data.train, its share of the audio drawn; by default, its size");
  schema.add("data.valid", valid_data, "Stores or manifests; optional");
  nn::declare_language(schema, language);
  schema.add("data.crop_seconds", crop_seconds, {0, 1e6},
             "Pre-training takes a random part of this length from longer audio; 0 takes all");
  schema.add(
      "data.features_on_device", features_on_device,
      "Where data.train is all waveforms, the device makes their features; auto: a GPU does");
  data::declare_on_bad(schema, on_bad);
  source_options.declare(schema);
  schema.add("batch.seconds", batch_seconds, {0.01, 1e7}, "Audio in one update, over all ranks");
  schema.add("batch.groups", groups, {0, 1e6},
             "Parts of a step that each share batch statistics; 0 makes them about 60 s");
  schema.add("train.steps", steps, {0, 1e9}, "The run's length, unless train.epochs comes later");
  schema.add("train.epochs", epochs, {0, 1e6}, "The run's length, unless train.steps comes later");
  schema.add("train.seed", seed, {}, "Of the weights, the data's order, dropout and masks");
  schema.add("train.divergence_factor", divergence_factor, {},
             "A run stops if its loss stays this many times above its past; 0 is never");
  schema.add("train.stop_after", stop_after, {}, "Save and stop with status 75 after this step");
  schema.add("train.freeze_statistics", freeze_statistics,
             "Keep BatchNorm's running statistics; auto does so with model.init");
  loss.declare(schema);
  augment.declare(schema);
  augmentation.declare(schema);
  optimizer.declare(schema);
  schedule.declare(schema);
  placement.declare(schema);
  nn::declare_skipped_passes(schema, skipped_passes);
  cluster.declare(schema);
  links.declare(schema);
  schema.add(
      "cluster.verify_every_steps", verify_every_steps, {},
      "How often the ranks compare their copies of the weights; 0 turns all checks of them off");
  memory.declare(schema);
  schema.add("validation.every_steps", validate_every_steps, {}, "And after the last step");
  score.declare(schema);
  schema.add("checkpoint.every_steps", checkpoint_every_steps, {}, "0 is never");
  schema.add("checkpoint.every_minutes", checkpoint_every_minutes, {}, "0 is never");
  schema.add("checkpoint.keep", keep_checkpoints, {1, 1e6},
             "How many of the newest stay, beside the best");
  schema.add("log.batches", log_batches, "Write each step's utterances to batches.jsonl");
  drills.declare(schema);
}

std::optional<data::FrontEndConfig> Config::stored_front_end() const {
  return augmentation.enabled() ? std::nullopt : std::optional(features);
}

void Config::default_fbank_to(const data::FbankConfig& defaults) {
  Settings left_out = settings_of(data::FrontEndConfig{.fbank = defaults});
  std::erase_if(left_out, [&](const Setting& setting) {
    return !setting.key.starts_with("features.fbank.") || given.contains(setting.key);
  });
  features = configured(left_out, features);
}

void Config::default_fbank_for(const std::vector<fs::path>& sources) {
  if (!init.empty() || features.kind != data::FrontEndConfig::Kind::kFbank) return;
  for (const fs::path& path : sources) {
    if (data::is_store(path)) {
      Config kaldis = *this;
      kaldis.default_fbank_to(data::kKaldiFbank);
      const Settings stored = data::read_catalog(path).front_end;
      if (stored.empty() || !differences(stored, data::stored_settings(kaldis.features)).empty())
        continue;
      return default_fbank_to(data::kKaldiFbank);
    }
    for (const auto& source : data::open_sources({path}, source_options)) {
      if (!source->gives_kaldi_features()) continue;
      log::info("{} holds Kaldi's features, so features.fbank.* default to Kaldi's settings",
                path.string());
      return default_fbank_to(data::kKaldiFbank);
    }
  }
}

data::SourceOptions Config::speech_source_options() const {
  data::SourceOptions options = noise_source_options();
  if (model.transcribes()) options.transcripts = data::SourceOptions::Transcripts::kUsed;
  return options;
}

data::SourceOptions Config::noise_source_options() const {
  data::SourceOptions options = source_options;
  options.transcripts = data::SourceOptions::Transcripts::kUnused;
  return options;
}

bool Config::device_makes_features(DeviceKind device) const {
  const bool wanted = features_on_device == Switch::kAuto ? device == DeviceKind::kCuda
                                                          : features_on_device == Switch::kOn;
  return wanted && nn::FeatureInput::can_compute(features);
}

bool Config::frozen_statistics() const {
  return freeze_statistics == Switch::kAuto ? !init.empty() : freeze_statistics == Switch::kOn;
}

bool Config::is_frozen(const std::string& tensor) const {
  return optimizer.tuning.is_frozen(tensor) || model.family().freezes(tensor) ||
         model.lora.freezes(tensor);
}

bool Config::learns_output_layer() const {
  return model.transcribes() &&
         (model.vocabulary == 0 || tokenizer.change == data::TokenizerConfig::Change::kReplace);
}

int Config::group_count(int ranks) const {
  if (!model.shares_statistics(frozen_statistics())) return 0;
  return groups > 0 ? groups : data::default_group_count(batch_seconds, ranks);
}

int Config::assumed_vocabulary() const {
  constexpr int kAlphabet = 32;
  if (model.vocabulary > 0 && tokenizer.change != data::TokenizerConfig::Change::kReplace)
    return model.vocabulary;
  const bool by_character = tokenizer.kind == data::TokenizerConfig::Kind::kCharacter;
  const auto controls = static_cast<int>(model.family().control_tokens().size());
  if (controls == 0) return by_character ? kAlphabet : tokenizer.vocabulary;
  return controls + std::max(data::ByteBpe::kBytes, by_character ? 0 : tokenizer.vocabulary);
}

nn::NetworkOptions Config::training_options() const {
  return {.mode = {.training = true,
                   .dropout = model.dropout,
                   .frozen_statistics = frozen_statistics(),
                   .batch_seconds = batch_seconds,
                   .is_fine_tuning = !init.empty()},
          .masks = augment.masks(features.normalize != data::FrontEndConfig::Normalization::kNone),
          .loss = loss,
          .skipped_passes = skipped_passes,
          .language = language};
}

Recipe::Recipe(const fs::path& file, const std::vector<std::string>& overrides) {
  if (!file.empty()) settings_ = read_settings(file);
  from_file_ = settings_.size();
  for (const std::string& override : overrides) settings_.push_back(parse_override(override));
  refuse_foreign_keys(settings_);
  drop_earlier_length(settings_);
  config_ = configured<Config>(settings_);
  for (const Setting& setting : settings_) {
    const bool is_null = setting.values.empty() && !setting.is_list;
    if (is_null) {
      config_.given.erase(setting.key);
    } else {
      config_.given.insert(setting.key);
    }
  }
  // A length of 0 counts as not given.
  if (config_.steps == 0) config_.given.erase("train.steps");
  if (config_.epochs == 0) config_.given.erase("train.epochs");
  // A file that says `init: null` and has no architecture is a recipe for fine-tuning.
  const auto names = [&](std::string_view prefix) {
    return std::any_of(settings_.begin(), settings_.end(),
                       [&](const Setting& setting) { return setting.key.starts_with(prefix); });
  };
  if (config_.init.empty() && names("model.init") && !names("model.encoder.") &&
      !names("model.family")) {
    refuse("{}: this config has no architecture of its own. Add model.init=MODEL.", file.string());
  }
  config_.model.validate();
  config_.features.validate();
  if (config_.init.empty()) check_model_suits_the_rest(config_);
  config_.augmentation.validate(settings_);
  const size_t corpora = config_.train_data.size();
  if (corpora > 0 && !config_.weights.empty() && config_.weights.size() != corpora) {
    refuse("data.weights lists {} weights, and data.train {} corpora. Give one for each, or none.",
           config_.weights.size(), corpora);
  }
}

bool Recipe::overrides(std::string_view key) const {
  return std::ranges::count(std::span(settings_).subspan(from_file_), key, &Setting::key) > 0;
}

Config Recipe::settled_for(const std::vector<fs::path>& sources) const {
  if (!config_.init.empty()) return config_for(families::open_model(config_.init));
  Config config = config_;
  config.default_fbank_for(sources);
  return config;
}

Config Recipe::config_for(const interop::SavedModel& saved) const {
  Config config{.given = config_.given};
  config.model = saved.config;
  config.features = saved.front_end;
  // A model that is only pre-trained gets a head, unless the recipe goes on pre-training it.
  if (!saved.config.transcribes()) config.model.head = nn::ModelConfig::Head::kCtc;
  if (config_.init_dropout == Config::InitDropout::kUsual) use_usual_dropout(config.model);
  const Config from_saved = config;
  config = configured(settings_, config);
  const Settings wanted = settings_of(config);
  const nn::ModelConfig asked = config.model;
  const double dither = config.features.dither;
  config.model = configured(from_saved.model.architecture(), asked);
  if (!saved.config.transcribes()) {
    config.model.head = asked.head;
    config.model.transducer = asked.transducer;
  }

  config.model.validate();
  if (asked.streaming() && !config.model.streaming())
    refuse(
        "the config asks for a causal model, and model.init is not one. Start from a causal model "
        "or from scratch, or use the recipe finetune.");
  config.features = from_saved.features;
  config.features.dither = dither;
  using Change = data::TokenizerConfig::Change;
  Change change = config.tokenizer.change;
  if (change == Change::kAuto)
    change = config.tokenizer.path.empty() ? Change::kKeep : Change::kReplace;
  if (!config.model.family().control_tokens().empty()) {
    if (change == Change::kReplace) {
      refuse(
          "{}'s tokenizer can spell any text, and its decoder depends on it. Leave tokenizer.path "
          "and tokenizer.change out.",
          config.model.family().traits().title);
    }
    change = Change::kKeep;
  }
  if (change != Change::kReplace) config.tokenizer = {.change = config.tokenizer.change};
  if (const auto overruled = differences(wanted, settings_of(config)); !overruled.empty()) {
    log::info("model.init overrules the config in {}", join(overruled, "; "));
  }
  config.tokenizer.change = change;
  if (config.model.transcribes() != saved.config.transcribes()) config.model.vocabulary = 0;
  if (config.model.lora && (config.learns_output_layer() || change == Change::kExtend))
    train_heads_in_full(config);
  check_model_suits_the_rest(config);
  saved.notes.review(!config.model.transcribes(), config.init_without);
  return config;
}

}  // namespace headroom::train
