#include "train/validator.h"

#include "base/checksum.h"
#include "base/io/names.h"
#include "base/log.h"
#include "checkpoint/shelf.h"
#include "cluster/agreement.h"
#include "cluster/stop_requests.h"
#include "train/datasets.h"
#include "train/io_failures.h"
#include "train/transcript_samples.h"

namespace headroom::train {
namespace {

std::string headline(const Score& score) {
  const models::ContrastScore& contrast = score.contrast;
  if (contrast.frames == 0)
    return fmt::format("WER {:.2f}%, CER {:.2f}%", 100 * score.errors.wer(),
                       100 * score.errors.cer());
  return fmt::format("accuracy {:.2f}% ({:.2f}% by chance)", 100 * contrast.right / contrast.frames,
                     100 * contrast.right_by_chance / contrast.frames);
}

}  // namespace

ValidationData::ValidationData(const comm::World& world, const Config& config,
                               data::PrepareOptions options) {
  // Two manifests with the same lines mean other audio if they lie in other folders.
  std::string places;
  for (const fs::path& source : config.valid_data) places += source.string() + "\n";
  options.sources = config.valid_data;
  options.out /= fmt::format("valid-{:016x}", checksum(places));
  const std::vector<fs::path> stores = stores_for(world, options, true);
  world.together([&] {
    corpus = std::make_unique<data::Corpus>(stores, config.features, config.crop_seconds);
  });
  cluster::require_same_contents(world, corpus->fingerprint(), "data in data.valid");
}

Evaluator::Options validation_options(const Config& config, int64_t utterances, double seconds) {
  if (config.model.transcribes()) return {};
  // Pre-training's groups hold about as much audio as in training.
  const auto size = static_cast<double>(utterances);
  const double in_group = config.batch_seconds / config.groups / seconds * size;
  return {.masking = config.model.masking,
          .contrastive = config.loss.contrastive,
          .group_size = static_cast<int>(std::clamp(std::round(in_group), 1.0, size))};
}

Validator::Validator(const Config& config, const ValidationData& data,
                     const data::Tokenizer& tokenizer, Learner& learner, RunRecords& records,
                     IncidentLog& incidents)
    : config_(config),
      data_(data),
      tokenizer_(tokenizer),
      learner_(learner),
      records_(records),
      incidents_(incidents) {}

std::optional<Score> Validator::score_share(int64_t step, TranscriptSamples& samples) {
  struct Interrupted {};
  const auto report = [&](Incident incident) {
    incident.message = "in validation, " + incident.message;
    incidents_.record(step, incident);
  };
  const data::Corpus& corpus = *data_.corpus;
  Evaluator evaluator(learner_.blueprint.model, tokenizer_, *learner_.state, *learner_.recovery,
                      report, validation_options(config_, corpus.size(), corpus.total_seconds()));
  const auto visit = [&](const data::Utterance& utterance, const Transcript& transcript) {
    if (config_.model.transcribes()) samples.consider(utterance, transcript);
    if (cluster::stop_requested() != cluster::StopReason::kNone) throw Interrupted{};
  };
  try {
    return evaluator.score(corpus, learner_.world.rank(), learner_.world.size(), visit);
  } catch (const Interrupted&) {
    return std::nullopt;
  }
}

Validator::Outcome Validator::validate(int64_t step) {
  const comm::World& world = learner_.world;
  comm::pulse::enter_step(step);
  comm::pulse::enter(comm::pulse::Phase::kValidating);
  std::optional<Score> own;
  TranscriptSamples samples(world, data_.corpus->size());
  try {
    together_with_files(world, [&] { own = score_share(step, samples); });
  } catch (const comm::SharedError&) {
    incidents_.flush();
    throw;
  }
  incidents_.flush();
  Score score;
  for (const std::optional<Score>& each : world.gather(own)) {
    if (!each) return Outcome::kInterrupted;
    score += *each;
  }
  records_.add_validation(step, score, data_.corpus->fingerprint());
  records_.add_samples(step, samples.gather());
  bool best = false;
  world.on_leader([&] { best = records_.best().newest_is_best(); });
  world.broadcast(best);
  log::info("step {}: validation {}, loss {:.4f}", step, headline(score), score.loss());
  return best ? Outcome::kBest : Outcome::kDone;
}

void Validator::summarize(const fs::path& run) const {
  const std::optional<fs::path> best = io::link_target(run / "best");
  for_each_record(run / "validation.jsonl", [&](const Json& record) {
    const Json wer = record.value("wer", Json());
    if (!wer.is_number() ||
        record.value("data_fingerprint", uint64_t{0}) != data_.corpus->fingerprint())
      return;
    const auto step = record.value("step", int64_t{0});
    if (step == 0) log::info("before training: WER {:.2f}%", 100 * wer.get<double>());
    if (best == checkpoint::checkpoint_path("", step)) {
      log::info("at best: WER {:.2f}%, at step {}, in {}", 100 * wer.get<double>(), step,
                (run / "best").string());
    }
  });
}

}  // namespace headroom::train
