#include "train/step/step.h"
#include "base/text.h"

#include <cmath>

#include "infer/evaluator.h"
#include "tests/support/files.h"
#include "tests/unit/train/faulty_device.h"

namespace headroom::train {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using Overrides = std::vector<std::string>;

constexpr int kBins = 16;

data::Batch random_batch(RandomKey key, int groups, int longest) {
  data::Batch batch;
  uint32_t counter = 0;
  for (int group = 0; group < groups; ++group) {
    for (int i = batch.group_sizes.emplace_back(2 + key.below(3, counter++)); i > 0; --i) {
      const int frames = 24 + static_cast<int>(key.below(longest - 24, counter++));
      data::Utterance& u = batch.utterances.emplace_back(
          data::Utterance{.id = std::to_string(batch.utterances.size()),
                          .tokens = std::vector<int32_t>(frames / 24),
                          .features = std::vector<float>(size_t{kBins} * frames),
                          .frames = frames,
                          .seconds = frames / 100.0,
                          .key = key.derive(counter)});
      for (int32_t& token : u.tokens) token = static_cast<int32_t>(key.below(9, counter++));
      for (float& value : u.features) value = key.normal(counter++);
    }
  }
  return batch;
}

struct Record {
  std::string kind, action, op;
  std::vector<std::string> ids;
};

// One rank with a small model, and guards round every buffer.
struct Rank {
  explicit Rank(const Overrides& overrides = {}, DType type = DType::kF32,
                int64_t guard_bytes = 64) {
    Overrides all = {"model.head=hybrid_tdt",
                     "model.vocabulary=9",
                     "model.encoder.width=16",
                     "model.encoder.blocks=3",
                     "model.encoder.heads=2",
                     "model.encoder.feed_forward=48",
                     "model.encoder.subsampling_channels=4",
                     "model.encoder.subsampling_factor=4",
                     "model.transducer.predictor_width=8",
                     "model.transducer.joint_width=8",
                     "features.mel_bins=16",
                     "augment.frequency_width=4",
                     "batch.seconds=18",
                     "batch.groups=3"};
    all.insert(all.end(), overrides.begin(), overrides.end());
    config = Recipe("", all).config();
    placement = {std::make_unique<test::FaultyDevice>(), type, 1, 1};
    learner = std::make_unique<Learner>(comm::World(), config, placement,
                                        plan::assumed_workload(config.features, 2), guard_bytes);
    checkpoint::initialize_weights(1, learner->training_graph.model->parameters,
                                   {*learner->state, learner->optimizer.get()});
  }

  test::FaultyDevice& device() const { return static_cast<test::FaultyDevice&>(*placement.device); }
  run::IncidentSink sink() {
    return [this](const run::Incident& incident) {
      incidents.push_back({incident.kind, incident.action, incident.op});
      last_message = incident.message;
      for (const data::Utterance* utterance : incident.batch.utterances)
        incidents.back().ids.push_back(utterance->id);
    };
  }
  StepResult step(const data::Batch& batch) {
    Drills none;
    return run_step(*learner, {++steps, 1, 1e-3}, batch, none, sink());
  }
  // With the running statistics.
  std::vector<float> weights() const {
    const graph::ModelState::Shape& shape = learner->state->shape();
    return device().read<float>(learner->state->weights(0), DType::kF32,
                                shape.flat_size + shape.statistics_size);
  }
  // Makes the nth product from now fail, once.
  template <class Fault>
  void fail_at_product(int n, const Fault& fault) const {
    device().before_product = [n, fault](const Matmul&) mutable {
      if (n-- == 0) throw fault;
    };
  }

  Config config;
  comm::Placement placement{};
  std::unique_ptr<Learner> learner;
  std::vector<Record> incidents;
  std::string last_message;
  int64_t steps = 0;
};

void expect_same(const StepResult& found, const StepResult& expected) {
  EXPECT_EQ(found.utterances, expected.utterances);
  EXPECT_NEAR(found.loss / expected.loss, 1, 1e-4);
  EXPECT_NEAR(found.gradient_norm / expected.gradient_norm, 1, 1e-3);
}

const OutOfMemory kLibraryFailure("a library cannot allocate", 0);

TEST(Step, StaysWithinItsPlanForRandomModelsLengthsAndLimits) {
  int recomputing_or_split = 0, in_pieces = 0;
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const RandomKey key = RandomKey{}.derive(seed);
    uint32_t counter = 0;
    const auto pick = [&](const std::string& name, const Overrides& values) {
      return name + "=" + values[key.below(values.size(), counter++)];
    };
    Overrides model = {pick("model.head", {"ctc", "rnnt", "tdt", "hybrid_rnnt", "hybrid_tdt"}),
                       pick("model.encoder.width", {"6", "16", "34"}),
                       pick("model.encoder.blocks", {"1", "2", "4"}),
                       pick("model.encoder.conv_kernel", {"3", "31"}),
                       pick("model.encoder.conv_norm", {"batch", "layer"}),
                       pick("model.encoder.subsampling", {"striding", "dw_striding"}),
                       pick("model.encoder.subsampling_factor", {"2", "4", "8"}),
                       pick("model.encoder.biases", {"on", "off"}),
                       pick("model.transducer.predictor_layers", {"1", "2"})};
    model.push_back("optimizer.kind=" +
                    Overrides{"adamw", "novograd", "scaled_adam", "adamw"}[seed % 4]);
    const DType type = seed % 3 > 0 ? DType::kF32 : seed % 2 == 0 ? DType::kBf16 : DType::kF16;
    Rank free(model, type);
    const plan::RankPlan& roomy = free.learner->plan.ranks[0];
    const int64_t least =
        free.learner->training_graph.planner.least_bytes(plan::one_group({{215, 10}}));
    const int64_t limit = roomy.state() + least +
                          static_cast<int64_t>(std::pow(key.uniform(99), 2) *
                                               static_cast<double>(roomy.arena.reserved));
    model.insert(model.end(), {fmt::format("memory.device={}B", limit), "memory.offload=off"});
    Rank tight(model, type);
    const int64_t small_buffers = tight.device().in_use - tight.learner->state_bytes();

    const data::Batch batch = random_batch(key, 3, 400);
    const StepResult expected = free.step(batch);
    const StepResult found = tight.step(batch);
    EXPECT_LE(found.peak_bytes, found.planned_bytes);
    EXPECT_LE(found.planned_bytes, limit);
    EXPECT_LE(tight.device().most_in_use - small_buffers, limit);
    EXPECT_TRUE(std::isfinite(found.loss) && std::isfinite(found.gradient_norm));
    EXPECT_THAT(tight.incidents,
                Each(Field(&Record::kind, testing::AnyOf("oversize", "unalignable", "overflow"))));
    if (tight.incidents.size() == free.incidents.size() && type == DType::kF32)
      expect_same(found, expected);
    in_pieces += found.micro_batches > 1;
    recomputing_or_split += tight.learner->plan.ranks[0].recomputed_blocks > 0;
  }
  EXPECT_GT(in_pieces, 8);
  EXPECT_GT(recomputing_or_split, 3);
}

// The highest byte of the arena that a step changes. Beyond that the arena keeps its paint.
int64_t written_bytes(Rank& rank, const data::Batch& batch, StepResult& result) {
  constexpr std::byte kPaint{0x5A};
  graph::Arena& arena = rank.learner->recovery->arena();
  arena.reserve(2 * rank.learner->plan.ranks[0].arena.reserved + kMiB);
  const std::span bytes(arena.data().as<std::byte>(), arena.bytes());
  std::ranges::fill(bytes, kPaint);
  result = rank.step(batch);
  return std::find_if(bytes.rbegin(), bytes.rend(), [](std::byte b) { return b != kPaint; })
             .base() -
         bytes.begin();
}

// peak_bytes follows from the layout, so only the memory itself can show that kernels keep to it.
TEST(Step, WritesNothingBeyondItsPlannedBytes) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    Rank rank({seed % 2 == 0 ? "memory.recompute=off" : "memory.recompute=on"},
              std::array{DType::kF32, DType::kBf16, DType::kF16}.at(seed % 3), 0);
    StepResult result;
    const int64_t written = written_bytes(rank, random_batch({seed}, 3, 200), result);
    const int64_t planned = result.planned_bytes - rank.learner->plan.ranks[0].state();
    EXPECT_LE(written, planned);
    EXPECT_GE(written, 0.9 * planned);
  }
}

TEST(Step, APaintedArenaShowsAnOverrun) {
  const data::Batch batch = random_batch({1}, 3, 200);
  Rank rank({}, DType::kF32, 0);
  StepResult result = rank.step(batch);
  const int64_t planned = result.planned_bytes - rank.learner->plan.ranks[0].state();
  rank.device().before_product = [&](const Matmul&) {
    rank.learner->recovery->arena().data().as<char>()[planned] = 0;
  };
  EXPECT_EQ(written_bytes(rank, batch, result), planned + 1);
}

// By name.
std::map<std::string, std::vector<float>> gradients_of(Rank& rank, const data::Batch& batch) {
  rank.step(batch);
  std::map<std::string, std::vector<float>> gradients;
  for (const graph::NamedTensor& tensor :
       rank.learner->training_graph.model->parameters.parameters()) {
    if (!tensor.frozen())
      gradients[tensor.name] = rank.device().read<float>(
          rank.learner->state->gradients(tensor.offset), DType::kF32, tensor.size);
  }
  return gradients;
}

TEST(Step, FreezingAnyTensorsLeavesTheOthersGradientsAsTheyAre) {
  const data::Batch batch = random_batch({}, 3, 60);
  for (const std::string family : {"conformer", "quartznet"}) {
    const Overrides model = {
        "model.family=" + family,         "model.quartznet.channels=[8,8,12,16]",
        "model.quartznet.taps=[5,3,7,1]", "model.quartznet.units=2",
        "train.freeze_statistics=on",     "memory.recompute=on"};
    Rank whole(model);
    const auto expected = gradients_of(whole, batch);
    for (uint32_t seed = 0; seed < 10; ++seed) {
      // From a few frozen tensors to nearly all.
      std::vector<std::string> frozen;
      uint32_t counter = 0;
      for (const auto& entry : expected) {
        if (RandomKey{}.derive(seed).uniform(counter++) > std::pow(0.7, seed + 1))
          frozen.push_back(entry.first);
      }
      if (frozen.size() == expected.size()) frozen.erase(frozen.begin() + seed);
      Overrides overrides = model;
      overrides.push_back("train.freeze=[" + join(frozen, ",") + "]");
      Rank partial(overrides);
      const auto found = gradients_of(partial, batch);
      EXPECT_EQ(found.size(), expected.size() - frozen.size());
      for (const auto& [name, gradient] : found)
        EXPECT_THAT(gradient, testing::Pointwise(testing::FloatNear(1e-4), expected.at(name)))
            << name;
    }
  }
}

TEST(Step, AllocatesNothingOnceTheArenaIsThere) {
  Rank rank;
  rank.step(random_batch({1}, 3, 200));
  rank.device().capacity = 0;
  for (uint64_t seed = 2; seed < 6; ++seed)
    EXPECT_TRUE(rank.step(random_batch({seed}, 3, 200)).updated);
  EXPECT_THAT(rank.incidents, IsEmpty());
}

TEST(Step, ALibraryOrHostFailureAnywhereChangesNoResult) {
  const data::Batch batch = random_batch({1}, 2, 60);
  Rank clean;
  int products = 0;
  clean.device().before_product = [&](const Matmul&) { ++products; };
  const StepResult expected = clean.step(batch);
  for (int n = 0; n < products; n += 7) {
    Rank rank;
    n % 2 == 0 ? rank.fail_at_product(n, kLibraryFailure)
               : rank.fail_at_product(n, std::bad_alloc());
    expect_same(rank.step(batch), expected);
    EXPECT_THAT(rank.incidents, ElementsAre(Field(&Record::action, "retried"))) << n;
  }
}

TEST(Step, ShrinksWhenMemoryIsTakenAndGrowsWhenItReturns) {
  const data::Batch batch = random_batch({1}, 3, 200);
  Rank clean, rank;
  const StepResult first = clean.step(batch);
  rank.device().capacity =
      rank.device().in_use + (first.planned_bytes - rank.learner->state_bytes()) / 3;
  StepResult found = rank.step(batch);
  expect_same(found, first);
  EXPECT_GT(found.micro_batches, 1);
  const size_t incidents = rank.incidents.size();
  for (int step = 2; step <= 70; ++step) {
    if (step == 30) rank.device().capacity = kGiB;
    found = rank.step(batch);
    if (step <= 20) expect_same(found, clean.step(batch));
  }
  EXPECT_EQ(found.micro_batches, 1);
  EXPECT_EQ(rank.incidents.size(), incidents);
  EXPECT_THAT(rank.incidents, Each(Field(&Record::action, "retried")));
}

TEST(Step, AReservationThatFailsIsReportedAndTriedAgainLater) {
  const data::Batch batch = random_batch({1}, 2, 60);
  Rank rank;
  const int64_t reserved = rank.learner->plan.ranks[0].arena.reserved;
  rank.device().capacity = rank.device().in_use + reserved - 1;
  EXPECT_TRUE(rank.step(batch).updated);
  EXPECT_THAT(rank.incidents, ElementsAre(Field(&Record::action, "retried")));
  rank.device().capacity = kGiB;
  for (int step = 0; step < 21; ++step) rank.step(batch);
  EXPECT_EQ(rank.learner->recovery->arena().bytes(), reserved);
}

TEST(Step, SkipsOnlyWhatStillFailsAlone) {
  data::Batch batch = random_batch({1}, 2, 60);
  data::Utterance& longest = batch.utterances[1];
  longest.features.resize(size_t{kBins} * (longest.frames = 1200));
  Rank rank;
  rank.device().before_product = [](const Matmul& product) {
    if (product.a.rows >= 300 && product.a.columns == 48) throw kLibraryFailure;
  };
  const StepResult result = rank.step(batch);
  EXPECT_EQ(result.utterances, std::ssize(batch.utterances) - 1);
  EXPECT_DOUBLE_EQ(result.skipped_seconds, longest.seconds);
  std::erase_if(rank.incidents, [](const Record& record) { return record.action != "skipped"; });
  EXPECT_THAT(rank.incidents, ElementsAre(Field(&Record::ids, ElementsAre("1"))));
}

TEST(Step, AFailureThatIsOnlyPerhapsForMemoryIsRetriedAndCostsNoAudio) {
  const PerhapsOutOfMemory vague("a library failed, with little free");
  const data::Batch batch = random_batch({1}, 2, 60);
  const StepResult expected = Rank().step(batch);
  for (const std::string policy : {"retry", "skip", "stop"}) {
    Rank rank({"memory.on_oom=" + policy});
    rank.fail_at_product(3, vague);
    expect_same(rank.step(batch), expected);
    rank.device().before_product = [&](const Matmul&) { throw vague; };
    EXPECT_THAT([&] { rank.step(batch); },
                testing::Throws<Error>(testing::Property(&Error::status, ExitStatus::kFault)));
    EXPECT_THAT(rank.incidents, Each(Field(&Record::action, "retried"))) << policy;
  }
}

TEST(Step, SkipLeavesOutExactlyTheFailedMicroBatch) {
  data::Batch batch = random_batch({1}, 3, 300);
  // Planned for so little, the arena takes one of these groups at a time.
  const Overrides overrides = {"memory.on_oom=skip", "batch.seconds=0.5", "batch.groups=1"};
  Rank clean(overrides), rank(overrides);
  rank.fail_at_product(20, kLibraryFailure);
  const StepResult found = rank.step(batch);
  ASSERT_EQ(rank.incidents.size(), 1);
  ASSERT_EQ(std::ssize(rank.incidents[0].ids), batch.group_sizes[0]);
  batch.utterances.erase(batch.utterances.begin(), batch.utterances.begin() + batch.group_sizes[0]);
  batch.group_sizes.erase(batch.group_sizes.begin());
  expect_same(found, clean.step(batch));
  EXPECT_EQ(rank.weights(), clean.weights());
}

TEST(Step, StopAndAStepWithNothingLeftChangeNoWeight) {
  for (const char* policy : {"memory.on_oom=stop", "memory.on_oom=retry"}) {
    Rank rank({policy});
    const std::vector<float> before = rank.weights();
    rank.device().before_product = [](const Matmul& product) {
      if (product.a.transposed) throw kLibraryFailure;
    };
    EXPECT_FALSE(rank.step(random_batch({1}, 3, 100)).updated);
    EXPECT_EQ(rank.weights(), before);
  }
}

TEST(Step, ANonFiniteValueIsTracedToItsUtteranceAndOp) {
  data::Batch batch = random_batch({1}, 2, 100);
  // Some patch has the signs of a filter, so the overflow does not hang on the order of a sum.
  for (float& value : batch.utterances.back().features) value = value > 0 ? 3e38F : -3e38F;
  Rank clean, rank;
  const StepResult found = rank.step(batch);
  ASSERT_EQ(rank.incidents.size(), 1);
  EXPECT_EQ(rank.incidents[0].kind, "nonfinite");
  EXPECT_THAT(rank.incidents[0].op, HasSubstr("encoder"));
  EXPECT_THAT(rank.incidents[0].ids, ElementsAre(batch.utterances.back().id));
  batch.utterances.pop_back();
  --batch.group_sizes.back();
  expect_same(found, clean.step(batch));
  EXPECT_EQ(rank.weights(), clean.weights());
}

// This subsampling stores its first convolution's result; the default one keeps it in fp32.
constexpr const char* kStoredStem = "model.encoder.subsampling=striding";

// Its features fit in fp16, and what the first convolution makes of them does not.
data::Batch batch_with_a_loud_end() {
  data::Batch batch = random_batch({1}, 2, 100);
  for (float& value : batch.utterances.back().features) value = value > 0 ? 65000 : -65000;
  return batch;
}

TEST(Step, AForwardOverflowInFp16CostsOnlyItsUtterance) {
  data::Batch batch = batch_with_a_loud_end();
  EXPECT_EQ(Rank({kStoredStem}, DType::kBf16).step(batch).skipped_seconds, 0);
  // At this scale the others' gradients overflow too, which must not get them skipped.
  const Overrides scale = {kStoredStem, "loss_scale.initial=1048576"};
  Rank clean(scale, DType::kF16), rank(scale, DType::kF16);
  const StepResult found = rank.step(batch);
  ASSERT_THAT(rank.incidents,
              ElementsAre(Field(&Record::kind, "nonfinite"), Field(&Record::kind, "overflow")));
  EXPECT_THAT(rank.incidents[0].op,
              testing::AllOf(HasSubstr("encoder"), testing::Not(HasSubstr("gradient"))));
  EXPECT_THAT(rank.incidents[0].ids, ElementsAre(batch.utterances.back().id));
  batch.utterances.pop_back();
  --batch.group_sizes.back();
  const StepResult expected = clean.step(batch);
  expect_same(found, expected);
  EXPECT_EQ(found.loss_scale, expected.loss_scale);
}

TEST(Step, ATranscriptTooLongForCtcIsReported) {
  data::Batch batch = random_batch({1}, 2, 100);
  batch.utterances[2].tokens.resize(60);
  Rank ctc({"model.head=ctc"}), hybrid;
  const StepResult result = ctc.step(batch);
  EXPECT_TRUE(std::isfinite(result.loss));
  EXPECT_DOUBLE_EQ(result.skipped_seconds, batch.utterances[2].seconds);
  EXPECT_THAT(ctc.incidents,
              ElementsAre(testing::FieldsAre("unalignable", "skipped", "", ElementsAre("2"))));
  EXPECT_EQ(hybrid.step(batch).skipped_seconds, 0);
  EXPECT_THAT(hybrid.incidents, ElementsAre(Field(&Record::action, "kept")));
}

TEST(Step, ReductionsAndHybridWeightsScaleTheLoss) {
  const data::Batch batch = random_batch({1}, 2, 200);
  double tokens = 0;
  for (const data::Utterance& utterance : batch.utterances)
    tokens += static_cast<double>(utterance.tokens.size());
  const auto loss = [&](const std::string& setting) { return Rank({setting}).step(batch).loss; };
  const double mean = loss("loss.reduction=mean_batch");
  EXPECT_NEAR(loss("loss.reduction=sum") / mean, static_cast<double>(batch.utterances.size()),
              1e-4);
  EXPECT_NEAR(loss("loss.reduction=sum") / loss("loss.reduction=mean_volume"), tokens, 1e-3);
  EXPECT_NEAR(0.7 * loss("model.head=tdt") + 0.3 * loss("model.head=ctc"), mean, 1e-3);
}

struct Digits final : data::Tokenizer {
  std::string piece(int32_t id) const override { return std::to_string(id); }
  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> /*more*/) const override {
    return nullptr;
  }
  int size() const override { return 9; }
  int32_t unknown_id() const override { return 0; }
  std::vector<int32_t> split(std::string_view /*text*/) const override { return {}; }
  std::string decode(std::span<const int32_t> tokens) const override {
    return testing::PrintToString(std::vector(tokens.begin(), tokens.end()));
  }
  void save(const fs::path& /*folder*/) const override {}
};

TEST(Evaluator, RecoversAndGivesTheSameResultsInSmallerPieces) {
  const data::Batch batch = random_batch({1}, 2, 100);
  const Digits tokenizer;
  Rank rank;
  Learner& learner = *rank.learner;
  infer::Evaluator evaluator(*learner.training_graph.model, tokenizer, *learner.state,
                             *learner.recovery, rank.sink(), {});
  const std::vector<infer::Transcript> expected = evaluator.transcribe(batch.utterances);
  for (const int product : {3, 150}) {  // In the encoder, and in the search.
    rank.fail_at_product(product, kLibraryFailure);
    const std::vector<infer::Transcript> found = evaluator.transcribe(batch.utterances);
    for (size_t i = 0; i < found.size(); ++i) {
      EXPECT_EQ(found[i].hypothesis, expected[i].hypothesis);
      EXPECT_NEAR(found[i].loss.value_or(0), expected[i].loss.value_or(-1), 1e-3);
    }
  }
  EXPECT_EQ(rank.incidents.size(), 2);
}

TEST(Evaluator, NamesAnOverflowAndDecodesTheRest) {
  const data::Batch batch = batch_with_a_loud_end();
  const Digits tokenizer;
  Rank rank({kStoredStem}, DType::kF16);
  Learner& learner = *rank.learner;
  infer::Evaluator evaluator(*learner.training_graph.model, tokenizer, *learner.state,
                             *learner.recovery, rank.sink(), {});
  const std::vector<infer::Transcript> found = evaluator.transcribe(batch.utterances);
  for (size_t i = 0; i < found.size(); ++i) EXPECT_EQ(found[i].decoded, i + 1 < found.size());
  ASSERT_EQ(rank.incidents.size(), 1);
  EXPECT_THAT(rank.incidents[0].ids, ElementsAre(batch.utterances.back().id));
  EXPECT_THAT(rank.last_message,
              testing::AllOf(HasSubstr("subsampling"), HasSubstr("precision=bf16")));
}

}  // namespace
}  // namespace headroom::train
