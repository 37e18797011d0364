#include "checkpoint/weights.h"
#include "device/cpu/cpu_device.h"
#include "families/zipformer/family.h"
#include "selftest/trial.h"
#include "tests/support/files.h"
#include "train/setup/config.h"

namespace headroom::nn {
namespace {

using testing::HasSubstr;

train::Config config_of(const std::vector<std::string>& overrides = {}) {
  train::Config config =
      train::Recipe(test::source_folder() / "configs/tiny-zipformer.yaml", overrides).config();
  config.model.vocabulary = config.assumed_vocabulary();
  return config;
}

data::Utterance random_utterance(int frames, int bins) {
  data::Utterance utterance{
      .tokens = {3, 1, 4}, .frames = frames, .key = RandomKey{}.derive(frames)};
  for (int i = 0; i < frames * bins; ++i) utterance.features.push_back(utterance.key.normal(i));
  return utterance;
}

TEST(Zipformer, ComputesEachUtteranceAsIfItWereAlone) {
  const train::Config config = config_of();
  const auto model = build_model(config.model, config.features.mel_bins);
  const auto network = model->network(config.training_options());
  const Tensor encoded = network->graph().output(network->graph().result_of("encoder"));
  const auto device = open_cpu(1);
  graph::ModelState state(*device, model->parameters, DType::kF64, false);
  checkpoint::initialize_weights(1, model->parameters, {state});
  const graph::Program program(network->graph(), {});
  const auto run = [&](const MicroBatch& batch, std::vector<double>& losses) {
    const graph::Layout layout(program, batch.shape(), {.type = DType::kF64}, 256);
    graph::Arena arena(*device);
    graph::Execution execution(state, layout, arena);
    network->feed(execution, batch, 100);
    execution.run();
    for (const UtteranceLoss& each : network->losses(execution, batch)) losses.push_back(each.loss);
    return std::ssize(execution.value(encoded)) / encoded.width();
  };

  std::vector<data::Utterance> utterances;
  for (const int frames : {1, 8, 12, 13, 38, 71})
    utterances.push_back(random_utterance(frames, config.features.mel_bins));
  MicroBatch all{.group_sizes = {2, 4}};
  std::vector<double> alone, together;
  for (const data::Utterance& utterance : utterances) {
    all.utterances.push_back(&utterance);
    EXPECT_EQ(run({{&utterance}, {1}}, alone), std::max(((utterance.frames - 7) / 2 + 1) / 2, 1));
  }
  run(all, together);
  EXPECT_LE(selftest::relative_error(together, alone, 1), 1e-12);
}

TEST(Zipformer, KnowsTheFewestFramesThatCtcCanAlign) {
  const ModelConfig config = config_of({"model.head=ctc"}).model;
  EXPECT_EQ(config.least_frames(std::vector{1}), 1);
  EXPECT_EQ(config.least_frames(std::vector{1, 2}), 13);
}

TEST(Zipformer, CountsItsSchedulesInSecondsOfAudio) {
  const auto rate = [](const std::vector<std::string>& keys, double step) {
    const train::Config config = config_of(keys);
    const zipformer::Ramps ramps(config.model.families.as<zipformer::Family>().ramps,
                                 config.training_options().mode);
    return ramps.through({{0, 0.3}, {20000, 0.1}}).at(step);
  };
  const std::vector<std::string> recipe = {"train.ramp_seconds=600", "batch.seconds=4000"};
  EXPECT_DOUBLE_EQ(rate(recipe, 1), 0.3);
  EXPECT_DOUBLE_EQ(rate(recipe, 1501), 0.2);
  EXPECT_DOUBLE_EQ(rate(recipe, 5000), 0.1);
  EXPECT_DOUBLE_EQ(rate({"model.init=trained"}, 1), 0.1);
  EXPECT_DOUBLE_EQ(rate({"model.init=trained", "train.finished_ramps=off"}, 1), 0.3);
  EXPECT_TRUE(zipformer::Ramps({}, {}).through({{0, 0.3}, {20000, 0.1}}).is_zero());
}

TEST(Zipformer, MasksRawFeaturesWithTheirMean) {
  const auto fills_with_mean = [](const std::vector<std::string>& keys) {
    return config_of(keys).training_options().masks.fills_with_mean;
  };
  EXPECT_FALSE(fills_with_mean({}));
  EXPECT_TRUE(fills_with_mean({"features.normalize=none"}));
  EXPECT_TRUE(fills_with_mean({"augment.fill_with_mean=true"}));
  EXPECT_FALSE(fills_with_mean({"features.normalize=none", "augment.fill_with_mean=false"}));
}

TEST(Zipformer, SharesStatisticsOverGroupsEvenInFineTuning) {
  EXPECT_EQ(config_of({"model.init=trained", "batch.groups=4"}).group_count(1), 4);
}

TEST(Zipformer, RefusesShapesThatDoNotGoTogether) {
  for (const auto& [key, cause] :
       {std::pair{"model.zipformer.widths=[64,96]", "one for each stack"},
        {"model.zipformer.factors=[]", "0 stacks"},
        {"model.zipformer.taps=[4]", "odd"},
        {"model.zipformer.unmasked_widths=[80]", "no larger"},
        {"model.zipformer.encoding_width=7", "even"},
        {"model.zipformer.front_channels=[8]", "three entries"},
        {"model.transducer.predictor_width=30", "multiple of 4"},
        {"model.transducer.predictor=lstm", "loss.pruning.range=0"},
        {"model.head=tdt", "goes with RNN-T"},
        {"features.mel_bins=6", "at least 7"}}) {
    const std::vector<std::string> overrides = {key};
    EXPECT_THAT(test::refusal_of([&] { config_of(overrides); }), HasSubstr(cause)) << key;
  }
}

}  // namespace
}  // namespace headroom::nn
