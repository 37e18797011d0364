#include "train/records/validator.h"

#include "base/log.h"
#include "checkpoint/retention.h"
#include "cluster/stop_requests.h"
#include "infer/score_text.h"
#include "io/names.h"
#include "train/records/io_failures.h"
#include "train/records/transcript_samples.h"

namespace headroom::train {

Validator::Validator(const Config& config, const ValidationData& data,
                     const data::Tokenizer& tokenizer, Learner& learner, RunRecords& records,
                     run::IncidentLog& incidents)
    : config_(config),
      data_(data),
      tokenizer_(tokenizer),
      learner_(learner),
      records_(records),
      incidents_(incidents) {}

std::optional<scoring::Normalize> Validator::normalize() const {
  return config_.model.transcribes() ? std::optional(config_.score.normalize) : std::nullopt;
}

// Other ranks of the group may still need this one's weights, so an error is kept for later.
bool Validator::score(int64_t step, infer::SetScores& scores, TranscriptSamples& samples) {
  const data::Corpus& corpus = *data_.corpus;
  const infer::Evaluator::Options options = validation_options(
      config_, corpus.size(), corpus.total_seconds(), learner_.sharded_weights != nullptr);
  optim::ShardedWeights* const sharded = learner_.sharded_weights.get();
  std::unique_ptr<infer::Evaluator> evaluator;
  const auto report = [&](run::Incident incident) {
    incident.message = "in validation, " + incident.message;
    incidents_.record(step, incident);
  };
  learner_.world.together([&] {
    evaluator =
        std::make_unique<infer::Evaluator>(*learner_.training_graph.model, tokenizer_,
                                           *learner_.state, *learner_.recovery, report, options);
    if (sharded != nullptr) sharded->infer_with(evaluator->graph());
  });
  bool is_whole = false;
  std::exception_ptr failure;
  try {
    is_whole = score_share(*evaluator, scores, samples);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  if (sharded != nullptr) {
    for (const std::string& shortage : sharded->finish()) report(run::while_exchanging(shortage));
  }
  together_with_files(learner_.world, [&] {
    if (failure) std::rethrow_exception(failure);
  });
  return is_whole;
}

bool Validator::score_share(infer::Evaluator& evaluator, infer::SetScores& scores,
                            TranscriptSamples& samples) {
  struct Interrupted {};
  const auto visit = [&](int64_t index, const data::Utterance& utterance,
                         const infer::Transcript& transcript) {
    const infer::Score score(utterance, transcript, normalize());
    scores.add(index, score);
    if (normalize()) samples.consider(index, utterance, transcript, score.errors);
    if (cluster::stop_requested() != cluster::StopReason::kNone) throw Interrupted{};
  };
  try {
    evaluator.transcribe_share(*data_.corpus, learner_.world.rank(), learner_.world.size(), visit);
    return true;
  } catch (const Interrupted&) {
    return false;
  }
}

Validator::Outcome Validator::validate(int64_t step) {
  const comm::World& world = learner_.world;
  comm::heartbeat::enter_step(step);
  comm::heartbeat::enter(comm::heartbeat::Phase::kValidating);
  bool is_whole = false;
  infer::SetScores scores(*data_.corpus, config_.valid_data);
  TranscriptSamples samples(world, data_.corpus->size());
  try {
    is_whole = score(step, scores, samples);
  } catch (const comm::SharedError&) {
    incidents_.flush();
    throw;
  }
  incidents_.flush();
  if (world.any(!is_whole)) return Outcome::kInterrupted;
  scores.gather(world);
  records_.add_validation(step, scores, data_.corpus->fingerprint(), normalize());
  records_.add_samples(step, samples.gather(), config_.score.normalize);
  bool best = false;
  world.on_leader([&] {
    best = records_.best().newest_is_best();
    for (const std::string& line : infer::validation_lines(scores, *learner_.training_graph.model))
      log::info("step {}: {}", step, line);
    if (normalize() && scores.total().errors.normalized.words == 0) {
      log::warn(
          "the transcripts of data.valid have no words, so there is no WER to choose the best "
          "checkpoint by. Give data that has them");
    }
  });
  world.broadcast(best);
  return best ? Outcome::kBest : Outcome::kDone;
}

void Validator::summarize(const fs::path& run) const {
  std::vector<scoring::Standing> scored;
  run::for_each_record(run / "validation.jsonl", [&](const Json& record) {
    const scoring::Standing standing(record);
    if (standing.data == data_.corpus->fingerprint() && std::isfinite(standing.wer))
      scored.push_back(standing);
  });
  const std::optional<fs::path> best = io::link_target(run / "best");
  for (const scoring::Standing& standing : scored) {
    std::string wer = "WER " + infer::percent(standing.wer);
    if (standing.normalize != config_.score.normalize)
      wer += fmt::format(" with score.normalize={}", scoring::name_of(standing.normalize));
    if (standing.step == 0) log::info("before training: {}", wer);
    if (best == checkpoint::checkpoint_path("", standing.step)) {
      log::info("at best: {}, at step {}, in {}", wer, standing.step, (run / "best").string());
    } else if (&standing == &scored.back() && standing.step > 0) {
      log::info("at last: {}, at step {}", wer, standing.step);
    }
  }
}

}  // namespace headroom::train
