#include "tests/unit/interop/small_model.h"

#include "base/unicode.h"
#include "checkpoint/bare_checkpoint.h"
#include "data/text/characters.h"
#include "data/text/sentence_piece.h"
#include "families/all.h"
#include "families/conformer/family.h"
#include "families/open_model.h"
#include "formats/tensor_files.h"
#include "interop/comparison.h"
#include "interop/tensor_view.h"
#include "nn/model.h"

namespace headroom::test {
namespace {

const std::vector<std::string> kSentences = {"the quick brown fox", "it's the other one then",
                                             "größer than \"no\" or y", "one two three three"};

nn::ModelConfig small_hybrid() {
  nn::ModelConfig model = families::default_config();
  model.head = nn::ModelConfig::Head::kHybridTdt;
  model.encoder = {.width = 8, .blocks = 2, .heads = 2, .feed_forward = 16};
  model.transducer = {.predictor_width = 6, .joint_width = 6};
  dynamic_cast<conformer::Family&>(model.families.chosen()).config.subsampling_channels = 3;
  return model;
}

struct Config {
  nn::ModelConfig model = small_hybrid();
  data::FrontEndConfig features{.mel_bins = 24};
  data::TokenizerConfig tokenizer{.kind = data::TokenizerConfig::Kind::kBpe, .vocabulary = 48};

  void declare(Schema& schema) {
    model.declare(schema);
    features.declare(schema);
    tokenizer.declare(schema);
  }
};

std::unique_ptr<data::Tokenizer> make_tokenizer(const data::TokenizerConfig& config) {
  if (!config.path.empty()) return data::load_tokenizer(config.path);
  if (config.kind != data::TokenizerConfig::Kind::kCharacter)
    return data::train_sentence_piece(config, kSentences);
  return data::character_tokenizer(code_points(" \"'bcefghiknoqrstuwxyßö"));
}

}  // namespace

fs::path save_small_model(const fs::path& folder, const Keys& keys, uint64_t seed) {
  Settings settings;
  for (const std::string& key : keys) settings.push_back(parse_override(key));
  auto config = configured<Config>(settings);
  const auto tokenizer = make_tokenizer(config.tokenizer);
  config.model.vocabulary = tokenizer->size();
  const auto model = nn::build_model(config.model, config.features.mel_bins);
  interop::TensorView weights("random weights");
  for (const auto* list : {&model->parameters.parameters(), &model->parameters.statistics()}) {
    for (graph::NamedTensor tensor : *list) {
      // No two tensors may be alike, or swapping them would not show.
      tensor.initializer.kind = graph::Initializer::Kind::kNormal;
      tensor.initializer.scale = 1;
      weights.add(tensor.name, tensor.shape, tensor.initial_values(seed, 0, tensor.size));
    }
  }
  make_folder(folder);
  checkpoint::write_bare_checkpoint(weights, model->parameters.count(), settings_of(config),
                                    *tokenizer, folder);
  return folder;
}

std::map<std::string, std::vector<float>> values_of(const formats::TensorSource& tensors) {
  std::map<std::string, std::vector<float>> values;
  for (const auto& [name, shape] : tensors.shapes())
    values[name] = tensors.read(name, 0, formats::element_count(shape));
  return values;
}

void expect_same_model(const fs::path& found, const fs::path& expected,
                       const std::string& unknown) {
  const interop::SavedModel one = families::open_model(found),
                            other = families::open_model(expected);
  EXPECT_THAT(interop::architecture_differences(one, other), testing::IsEmpty());
  EXPECT_EQ(one.weights->shapes(), other.weights->shapes());
  EXPECT_TRUE(values_of(*one.weights) == values_of(*other.weights));
  std::vector<std::string> texts = kSentences;
  texts.push_back("three other " + unknown + " brothers");
  for (const std::string& text : texts) {
    const std::vector<int32_t> tokens = other.tokenizer->encode(text);
    EXPECT_EQ(one.tokenizer->encode(text), tokens) << text;
    if (std::count(tokens.begin(), tokens.end(), other.tokenizer->unknown_id()) > 0) continue;
    EXPECT_EQ(one.tokenizer->decode(tokens), other.tokenizer->decode(tokens));
  }
}

std::string refusal_of_model(const fs::path& path) {
  return refusal_of([&] { interop::require_matching_tensors(families::open_model(path)); });
}

void edit(const fs::path& file, const std::string& before, const std::string& after) {
  std::string text = contents_of(file);
  const size_t at = text.find(before);
  ASSERT_NE(at, std::string::npos) << before << " is not in " << text;
  write_file(file, text.replace(at, before.size(), after));
}

}  // namespace headroom::test
