#include "device/cpu/cpu_device.h"
#include "families/open_model.h"
#include "formats/safetensors.h"
#include "tests/support/files.h"
#include "train/setup/config.h"

namespace headroom {
namespace {

using testing::AllOf;
using testing::HasSubstr;

int64_t parameters_of(const std::string& recipe, const std::vector<std::string>& overrides = {}) {
  train::Config config =
      train::Recipe(test::source_folder() / "configs" / (recipe + ".yaml"), overrides).config();
  config.model.vocabulary = config.assumed_vocabulary();
  return nn::build_model(config.model, config.features.mel_bins)->parameters.count();
}

TEST(Recipes, HaveThePublishedParameterCounts) {
  EXPECT_EQ(parameters_of("fastconformer-large-tdt", {"model.head=rnnt"}), 114'095'617);
  EXPECT_EQ(parameters_of("fastconformer-xl-ctc"), 608'799'745);
  EXPECT_EQ(parameters_of("parakeet-tdt-1.1b"), 1'070'432'769 + 5 * 641);
  EXPECT_EQ(parameters_of("quartznet-5x5", {"model.vocabulary=28"}), 6'713'181);
  EXPECT_EQ(parameters_of("quartznet-10x5", {"model.vocabulary=28"}), 12'818'781);
  EXPECT_EQ(parameters_of("quartznet-15x5", {"model.vocabulary=28"}), 18'924'381);
  EXPECT_EQ(parameters_of("whisper-large-v3"), 1'543'490'560);
  EXPECT_EQ(parameters_of("whisper-large-v3", {"model.whisper.decoder_blocks=4"}), 808'878'080);
  // icefall also counts an unused vector in each layer.
  EXPECT_EQ(parameters_of("zipformer-small"), 23'285'615 - 2 * 192 - 10 * 256);
  EXPECT_EQ(parameters_of("zipformer"), 65'549'011 - 2 * 192 - 4 * 256 - 6 * 384 - 4 * 512);
  EXPECT_EQ(parameters_of("zipformer-large"), 148'439'574 - 2 * 192 - 4 * 256 - 8 * 512 - 5 * 768);
  EXPECT_EQ(parameters_of("zipformer-large-cr-ctc"),
            148'824'074 - 2 * 192 - 4 * 256 - 8 * 512 - 5 * 768);
}

TEST(Recipes, AllLoad) {
  for (const fs::path& file : fs::directory_iterator(test::source_folder() / "configs")) {
    if (file.stem() == "finetune") {
      EXPECT_THAT(test::refusal_of([&] { parameters_of("finetune"); }),
                  HasSubstr("model.init=MODEL"));
    } else {
      EXPECT_GT(parameters_of(file.stem()), 500'000) << file;
    }
  }
}

TEST(Recipes, TheLengthGivenLastHolds) {
  const train::Config config =
      train::Recipe("", {"train.epochs=3", "train.steps=7", "train.epochs=2"}).config();
  EXPECT_EQ(config.steps, 0);
  EXPECT_EQ(config.epochs, 2);
}

TEST(Recipes, OtherToolkitsKeysGetAHint) {
  for (const auto& [key, hint] : {std::pair{"model.train_ds.batch_size", "batch.seconds"},
                                  {"batch_duration", "batch.seconds"},
                                  {"model.joint.fused_batch_size", "Leave it out"},
                                  {"max-duration", "icefall"},
                                  {"dataset.max_tokens", "sample rate"},
                                  {"trainer.accumulate_grad_batches", "batch.seconds"},
                                  {"trainer.sync_batchnorm", "batch.groups"}}) {
    const std::vector<std::string> overrides = {"name=x", std::string(key) + "=2"};
    EXPECT_THAT(test::refusal_of([&] { train::Recipe("", overrides); }),
                testing::AllOf(HasSubstr(key), HasSubstr(hint)));
  }
}

TEST(Recipes, RefuseAContextThatTheAttentionCannotTake) {
  const auto refusal = [](const std::string& kind, const std::string& context, int global = 0) {
    return test::refusal_of([&] {
      train::Recipe(
          "", {"model.encoder.attention=" + kind, "model.encoder.attention_context=" + context,
               "model.encoder.global_tokens=" + std::to_string(global)});
    });
  };
  EXPECT_THAT(refusal("regular", "[8]"), HasSubstr("[left, right]"));
  EXPECT_THAT(refusal("regular", "[8, 8]", 1), HasSubstr("needs model.encoder.attention="));
  EXPECT_THAT(refusal("chunked_limited", "[8, -1]"), HasSubstr("chunks of right + 1"));
  EXPECT_THAT(refusal("chunked_limited", "[8, 2]"), HasSubstr("chunks of right + 1"));
  EXPECT_THAT(refusal("rel_pos_local_attn", "[8, 4]"), HasSubstr("equally far"));
}

TEST(Schedule, FollowsTheRecipes) {
  const optim::Schedule cosine{.learning_rate = 1, .min_learning_rate = 0.2, .warmup_steps = 9};
  EXPECT_DOUBLE_EQ(cosine.rate(1, 109, 0), 0.1);
  EXPECT_DOUBLE_EQ(cosine.rate(10, 109, 0), 1);
  EXPECT_DOUBLE_EQ(cosine.rate(60, 109, 0), 0.6);
  const optim::Schedule noam{optim::Schedule::Kind::kNoam, 2, 0.001, 100};
  EXPECT_DOUBLE_EQ(noam.rate(51, 0, 16), 0.025);
  EXPECT_DOUBLE_EQ(noam.rate(401, 0, 16), 0.025);
  EXPECT_DOUBLE_EQ(noam.rate(100'000'000, 0, 16), 0.001);
  optim::Schedule eden{optim::Schedule::Kind::kEden, 2, 0, 100, 0.2, 0, 3};
  EXPECT_DOUBLE_EQ(eden.rate(25, 0, 0, 0.9), 0.8);
  eden.decay_steps = 400;
  EXPECT_DOUBLE_EQ(eden.rate(400, 0, 0, 3.9), std::sqrt(2));
}

class HuggingFace : public testing::Test {
 protected:
  std::string refusal(std::string_view encoder, std::string_view type = "parakeet_ctc") const {
    folder.write("config.json",
                 fmt::format(R"({{"model_type": "{}", "vocab_size": 3, "encoder_config": {{{}}}}})",
                             type, encoder));
    folder.write("tokenizer.json",
                 R"({"added_tokens": [{"id": 2, "content": "<pad>", "special": true}],
      "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
      "model": {"type": "BPE", "unk_token": "<unk>", "vocab": {"<unk>": 0, "▁": 1}, "merges": []}})");
    return test::refusal_of([&] {
      const interop::SavedModel saved = families::open_model(folder.path());
      const auto model = nn::build_model(saved.config, saved.front_end.mel_bins);
      const auto device = open_cpu(1);
      graph::ModelState state(*device, model->parameters, DType::kF32, false);
      checkpoint::load_weights(*saved.weights, model->parameters, {state});
    });
  }
  test::TempFolder folder;
};

TEST_F(HuggingFace, RefusesWhatIsNotImplementedByName) {
  EXPECT_THAT(refusal("", "speecht5"), HasSubstr("model_type is `speecht5`"));
  EXPECT_THAT(refusal(R"("subsampling_conv_stride": 3)"),
              HasSubstr("subsampling_conv_stride is 3"));
  EXPECT_THAT(refusal(R"("hidden_act": "gelu")"),
              AllOf(HasSubstr("hidden_act"), HasSubstr("gelu")));
  EXPECT_THAT(refusal(R"("subsampler_hidden_act": "silu")"), HasSubstr("subsampler_hidden_act"));
  EXPECT_THAT(refusal(R"("sliding_window": 8)"), HasSubstr("option encoder_config.sliding_window"));
  EXPECT_THAT(refusal(R"("pruned_heads": {"0": [1]})"), HasSubstr("pruned_heads"));
  EXPECT_THAT(refusal(R"("pruned_heads": {}, "_name_or_path": "", "top_k": 50)"),
              HasSubstr("has no model.safetensors"));
  EXPECT_THAT(refusal(R"("hidden_size": )"), HasSubstr("config.json"));
}

TEST_F(HuggingFace, RefusesASearchThatChangesTheModel) {
  const auto with = [&](std::string_view options) {
    folder.write("generation_config.json", fmt::format("{{{}}}", options));
    return refusal("", "parakeet_tdt");
  };
  EXPECT_THAT(with(R"("decoder_start_token_id": 1)"),
              AllOf(HasSubstr("generation_config.json"), HasSubstr("decoder_start_token_id is 1")));
  EXPECT_THAT(with(R"("suppress_tokens": [3, 2])"), HasSubstr("suppress_tokens is [3,2]"));
  EXPECT_THAT(with(R"("suppress_tokens": ["a"])"), HasSubstr("generation_config.json"));
  EXPECT_THAT(with(R"("sequence_bias": [])"), HasSubstr("option sequence_bias"));
  EXPECT_THAT(with(R"("decoder_start_token_id": 2, "suppress_tokens": [3, 4], "num_beams": 4)"),
              HasSubstr("has no model.safetensors"));
}

TEST_F(HuggingFace, RefusesWeightsThatAreBrokenOrDoNotMatch) {
  const std::string small = R"("hidden_size": 8, "num_hidden_layers": 1, "intermediate_size": 8)";
  EXPECT_THAT(refusal(small), HasSubstr("has no model.safetensors"));
  folder.write("model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(refusal(small), HasSubstr("git lfs pull"));
  formats::SafetensorsWriter file(folder / "model.safetensors",
                                  {{"encoder.subsampling.layers.0.bias", {2}}}, {});
  file.append(std::vector<float>(2));
  file.finish({});
  EXPECT_THAT(refusal(small),
              AllOf(HasSubstr("layers.0.weight is missing"), HasSubstr("is [2], not [256]")));
  fs::resize_file(folder / "model.safetensors", fs::file_size(folder / "model.safetensors") - 1);
  EXPECT_THAT(refusal(small), HasSubstr("cut short"));
}

}  // namespace
}  // namespace headroom
