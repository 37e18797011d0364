#pragma once

#include <climits>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/features/front_end.h"
#include "data/text/byte_bpe.h"
#include "formats/schema.h"
#include "nn/streaming.h"
#include "ops/op_case.h"

namespace headroom::nn {

class Model;
struct ModelConfig;
struct ModelSpec;

// A default that headroom chooses for a key that the user has left out, with a reason for the log.
struct Choice {
  std::string key, value, reason;
};

// A kind of model. An object holds the values of the family's own keys, and answers the questions
// that the trainer has before a model is built. Derive from FamilyOf.
class Family {
 public:
  struct Traits {
    const char* name;                 // Its value of model.family.
    const char* title;                // Its name in a sentence.
    bool uses_encoder_sizes = false;  // It reads ModelConfig::encoder.
    bool masks_attention = false;     // It reads ModelConfig::attention.
    bool takes_waveforms = false;     // It reads samples, and so gets no SpecAugment.
    bool has_pretraining = false;     // It can build a model with model.head=contrastive.
    bool has_decoder = false;         // It has model.head=attention, and no other head.
    bool pads_audio = false;          // Every utterance costs it as much as limits().frames.
    bool fine_tunes_with_dropout = true;
    const char* adapted = "*";  // The default of model.lora.patterns.
  };
  // The longest utterance that a model can learn from.
  struct Limits {
    int frames = INT_MAX, tokens = INT_MAX;

    bool allow(int64_t frame_count, int64_t token_count) const {
      return frame_count <= frames && token_count <= tokens;
    }
  };
  // Factors on the general rules for fine-tuning.
  struct FineTuningPace {
    double learning_rate = 1, passes = 1;
  };

  // n frames of the encoder need (n - 1) * factor + frames_for_one frames of features.
  struct Subsampling {
    int factor;
    int frames_for_one = 1;
  };

  // Whether training takes statistics over a group of utterances. BatchNorm does so unless its
  // running statistics are frozen.
  enum class BatchStatistics { kNone, kUnlessFrozen, kAlways };

  virtual ~Family() = default;
  virtual std::unique_ptr<Family> clone() const = 0;

  virtual Traits traits() const = 0;
  // The keys that decide what its tensors are. A model given as model.init overrules them.
  virtual void declare_architecture(Schema& schema) = 0;
  // The keys that change only how it trains. Of these, model.init supplies defaults for `model.*`.
  virtual void declare_training(Schema& /*schema*/) {}
  // These two refuse values that do not go together. Only the chosen family is asked.
  virtual void validate(const ModelConfig& /*config*/) const {}
  virtual void validate_for_training(const ModelConfig& /*config*/,
                                     const data::FrontEndConfig& /*features*/) const {}
  // Where several settings give the same architecture, rewrites them into one of those forms.
  virtual void canonicalize() {}

  virtual Subsampling subsampling() const = 0;
  virtual Limits limits() const { return {}; }
  // Empty unless the model is causal.
  virtual std::optional<Streaming> streaming(const ModelConfig& /*config*/) const { return {}; }
  virtual BatchStatistics batch_statistics() const { return BatchStatistics::kNone; }
  // Whether the family's own keys keep this tensor from being trained.
  virtual bool freezes(const std::string& /*tensor*/) const { return false; }

  // If there are any, the model needs a data::ByteBpe that ends in them.
  virtual std::vector<data::ControlToken> control_tokens() const { return {}; }
  // Whether it must be told an utterance's language to learn from it.
  virtual bool needs_language() const { return false; }
  // A model that makes no use of languages takes any.
  virtual bool takes_language(std::string_view /*language*/) const { return true; }
  // Whether its labels say when words were spoken.
  virtual bool learns_times() const { return false; }

  // Completes "the utterance ID ..." for a transcript that it would learn wrongly, or is empty.
  virtual std::string fault_in(std::string_view /*transcript*/) const { return ""; }

  // What a model with a decoder is about to be fine-tuned on.
  struct TrainingText {
    std::vector<bool> has_token;      // By id.
    std::set<std::string> languages;  // With "" if some utterances have none.
  };
  // Settings that it has inherited may not suit that. This returns their replacements.
  virtual std::vector<Choice> choices_for(const TrainingText& /*text*/) const { return {}; }

  virtual std::unique_ptr<Model> build(const ModelSpec& spec) const = 0;

  // The defaults for fine-tuning, given the learning rate if the user has set one.
  virtual std::vector<Choice> fine_tuning_defaults(const ModelConfig& /*config*/,
                                                   std::optional<double> /*learning_rate*/) const {
    return {};
  }
  virtual FineTuningPace fine_tuning_pace() const { return {}; }
  // The keys that only this family's fine_tuning_defaults may set. A resumed run keeps them.
  virtual std::vector<std::string> fine_tuning_keys() const { return {}; }

  // `selftest` cases for the ops that only this family uses.
  virtual std::vector<ops::OpCase> op_cases() const { return {}; }
};

template <class Own>
class FamilyOf : public Family {
 public:
  std::unique_ptr<Family> clone() const override {
    return std::make_unique<Own>(static_cast<const Own&>(*this));
  }

 private:
  friend Own;
  FamilyOf() = default;
};

// All families, of which one is chosen. A config may set the keys of any of them, as the
// config.yaml of every run does. A copy has values of its own.
class Families {
 public:
  Families() = default;
  Families(const Families& other);
  Families(Families&&) = default;
  Families& operator=(Families other) noexcept;

  // The first one is chosen by default.
  void add(std::unique_ptr<Family> family) { all_.push_back(std::move(family)); }
  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }

  Family& chosen() { return *all_.at(chosen_); }
  const Family& chosen() const { return *all_.at(chosen_); }
  // The chosen family, which must be of this class.
  template <class Own>
  const Own& as() const {
    return dynamic_cast<const Own&>(chosen());
  }

  // Declares the key model.family.
  void declare_choice(Schema& schema);
  // For a message: the names of the families that have this trait.
  std::string names_with(bool Family::Traits::*trait) const;

 private:
  std::vector<std::unique_ptr<Family>> all_;
  int chosen_ = 0;
};

}  // namespace headroom::nn
