#include "checkpoint/weights.h"
#include "device/cpu/cpu_device.h"
#include "selftest/trial.h"
#include "tests/support/files.h"
#include "train/setup/config.h"

namespace headroom::nn {
namespace {

using selftest::relative_error;
using Keys = std::vector<std::string>;

// One pass of a small hybrid in float64, without dropout, over utterances of these lengths.
struct Pass {
  Pass(const Keys& overrides, const std::vector<int>& lengths, int64_t step = 5000) {
    Keys keys = {"model.head=hybrid_rnnt",
                 "model.vocabulary=5",
                 "model.encoder.width=8",
                 "model.encoder.feed_forward=8",
                 "model.encoder.blocks=2",
                 "model.encoder.conv_norm=layer",
                 "model.encoder.subsampling_channels=2"};
    keys.insert(keys.end(), overrides.begin(), overrides.end());
    const train::Config config =
        train::Recipe(test::source_folder() / "configs/tiny-rnnt.yaml", keys).config();
    const auto model = build_model(config.model, config.features.mel_bins);
    NetworkOptions options = config.training_options();
    options.mode.dropout = {};
    const auto network = model->network(options);
    graph::Graph& graph = network->graph();
    const int masked = graph.nodes().front().outputs.front();
    const Tensor kept = graph.output({&graph, masked, graph.tensors()[masked].shape});

    std::vector<data::Utterance> utterances;
    for (const int frames : lengths) {
      data::Utterance& made = utterances.emplace_back(data::Utterance{
          .tokens = {3, 1, 1}, .frames = frames, .key = RandomKey{}.derive(frames)});
      for (int i = 0; i < frames * config.features.mel_bins; ++i)
        made.features.push_back(made.key.normal(i));
    }
    MicroBatch batch{.group_sizes = {static_cast<int>(lengths.size())}};
    for (const data::Utterance& utterance : utterances) batch.utterances.push_back(&utterance);

    const auto device = open_cpu(1);
    graph::ModelState state(*device, model->parameters, DType::kF64, true);
    checkpoint::initialize_weights(1, model->parameters, {state});
    const graph::Program program(graph, {.backward = true});
    const graph::Layout layout(program, batch.shape(), {.type = DType::kF64}, 256);
    graph::Arena arena(*device);
    graph::Execution execution(state, layout, arena);
    network->feed(execution, batch, step);
    execution.run();
    EXPECT_LE(execution.high_water(), layout.bytes());
    losses = network->losses(execution, batch);
    features = execution.value(kept);
    gradients =
        device->read<double>(state.gradients(0), DType::kF64, model->parameters.flat_size());
  }

  std::vector<UtteranceLoss> losses;
  std::vector<double> features, gradients;
};

const std::string kConsistent = "loss.consistency.weight=0.2";

TEST(CrCtc, ViewsWithoutMasksShareTheirWarpAndTrainAsOne) {
  Keys keys = {"augment.time_masks=0", "augment.frequency_masks=0", "augment.time_warp=10"};
  const Pass one(keys, {50, 37});
  keys.push_back(kConsistent);
  const Pass two(keys, {50, 37});
  EXPECT_EQ(two.features.size(), 2 * one.features.size());
  for (const int i : {0, 1}) EXPECT_NEAR(two.losses[i].loss, one.losses[i].loss, 1e-10);
  EXPECT_LE(relative_error(two.gradients, one.gradients, 1e-3), 1e-10);
}

TEST(CrCtc, ViewsHaveTheirOwnMasksWhateverTheBatch) {
  const Pass alone({kConsistent}, {37});
  const auto second = alone.features.begin() + std::ssize(alone.features) / 2;
  EXPECT_FALSE(std::equal(second, alone.features.end(), alone.features.begin()));
  EXPECT_NEAR(Pass({kConsistent}, {50, 37}).losses[1].loss, alone.losses[0].loss, 1e-10);
}

TEST(CrCtc, ItsWeightRisesDuringTheWarmUp) {
  const auto loss_at = [](int64_t step) { return Pass({kConsistent}, {37}, step).losses[0].loss; };
  const double without = loss_at(0), full = loss_at(2000);
  EXPECT_GT(full, without + 1e-4);
  EXPECT_NEAR(loss_at(500), without + (full - without) / 4, 1e-10);
  EXPECT_EQ(loss_at(9000), full);
}

// Three frames cannot spell three labels with a repeat.
TEST(CrCtc, LearnsNothingFromAnUtteranceThatCtcCannotAlign) {
  const Pass pass({kConsistent, "model.head=ctc"}, {12});
  EXPECT_FALSE(pass.losses[0].used);
  EXPECT_EQ(pass.gradients, std::vector<double>(pass.gradients.size()));
}

TEST(CrCtc, NeedsACtcHead) {
  EXPECT_THAT(test::refusal_of([] {
                Pass({kConsistent, "model.head=rnnt"}, {37});
              }),
              testing::HasSubstr("loss.consistency.weight=0"));
}

}  // namespace
}  // namespace headroom::nn
