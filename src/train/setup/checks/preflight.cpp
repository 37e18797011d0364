#include "train/setup/checks/preflight.h"

#include "base/printable.h"
#include "base/text.h"
#include "base/units.h"
#include "data/text/characters.h"
#include "train/setup/validation_data.h"

namespace headroom::train {
namespace {

using Run = Preflight::Run;

std::string some_ids(const Listing& listing, const std::vector<int64_t>& indices, size_t most = 5) {
  std::vector<std::string> ids;
  for (size_t i = 0; i < std::min(indices.size(), most); ++i)
    ids.push_back(printable(listing.id(indices[i])));
  return join(ids, ", ") + (indices.size() > most ? " and more" : "");
}

void find_length(const Run& run, Preflight& found) {
  const Config& config = run.config;
  found.steps = config.steps;
  if (run.training == nullptr) {
    if (found.steps > 0) found.length = fmt::format("The run takes {} steps.", found.steps);
    return;
  }
  const Listing& corpus = *run.training;
  const data::Sampler sampler(
      corpus.size(), [&](int64_t index) { return corpus.length(index); }, config.batch_seconds,
      config.seed, corpus.mix());
  if (found.steps == 0 && config.epochs == 0) return;
  if (found.steps == 0) found.steps = sampler.steps_for_epochs(config.epochs);
  found.length = fmt::format(
      "The run takes {} steps of {:g} s, which is {:.3g} passes over {} utterances ({} of audio).",
      found.steps, config.batch_seconds, sampler.epoch_at(found.steps), corpus.size(),
      format_duration(corpus.total_seconds()));
}

void check_schedule(const Run& run, Preflight& found) {
  if (found.steps == 0) return;
  const optim::Schedule& schedule = run.config.schedule;
  if (schedule.warmup_steps >= found.steps) {
    found.warnings.push_back(fmt::format(
        "The warm-up takes {} steps, but the run has only {}, so the learning rate never reaches "
        "its peak. Lower schedule.warmup_steps or batch.seconds, or train for longer.",
        schedule.warmup_steps, found.steps));
  }
  const auto check_ramp = [&](std::string_view key, bool is_used, int64_t steps) {
    if (!is_used || steps < found.steps) return;
    found.warnings.push_back(
        fmt::format("{} is {}, but the run has only {} steps, so that loss never gets its full "
                    "weight. Lower it.",
                    key, steps, found.steps));
  };
  const nn::LossConfig& loss = run.config.loss;
  check_ramp("loss.pruning.warmup_steps", loss.pruning.range > 0 && run.config.model.is_stateless(),
             loss.pruning.warmup_steps);
  check_ramp("loss.consistency.warmup_steps", loss.consistency.weight > 0,
             loss.consistency.warmup_steps);
  const optim::AverageConfig& average = run.config.optimizer.average;
  const int64_t last_sample = found.steps - found.steps % average.every_steps;
  if (average.is_on() && (last_sample == 0 || !average.is_due(last_sample, found.steps))) {
    found.warnings.push_back(fmt::format(
        "None of the run's {} steps joins the average of the weights. Lower average.start or "
        "average.every_steps.",
        found.steps));
  }
  for (const std::string& rule : run.config.optimizer.tuning.held_throughout(found.steps)) {
    found.warnings.push_back(fmt::format(
        "train.freeze_until has `{}`, but the run has only {} steps, so those tensors never learn. "
        "Give an earlier step, or move them to train.freeze, which also saves memory and time.",
        rule, found.steps));
  }
}

void check_ranks(const Run& run, Preflight& found) {
  const auto ranks = static_cast<double>(run.plan.ranks.size());
  const double mean = run.training->total_seconds() / static_cast<double>(run.training->size());
  const double in_step = std::max(1.0, std::round(run.config.batch_seconds / mean));
  if (in_step >= ranks) return;
  found.warnings.push_back(fmt::format(
      "A step has about {} utterances, so {} of the {} ranks will be idle. Start at most {} ranks, "
      "or raise batch.seconds to {} or more.",
      in_step, ranks - in_step, ranks, in_step, std::ceil(ranks * mean)));
}

// Warns of utterances that the run will skip, or refuses it if they are too many.
void report_skipped(const Run& run, const std::vector<int64_t>& skipped, const std::string& problem,
                    std::string_view remedy, Preflight& found) {
  std::vector<int64_t> lost;
  std::ranges::set_union(skipped, run.plan.oversize, std::back_inserter(lost));
  const double share = plan::share_of_audio(run.workload, lost);
  if (share <= run.config.memory.max_skipped) {
    found.warnings.push_back(fmt::format("{} They will be skipped. {}.", problem, remedy));
  } else {
    found.refusal = fmt::format(
        "{} The run would skip {:.1f}% of its audio, and stop on its way, since memory.max_skipped "
        "is {}. {}. To go without them, set memory.max_skipped={:.2f}.",
        problem, 100 * share, run.config.memory.max_skipped, remedy,
        std::min(1.0, 1.5 * share + 0.01));
  }
}

void check_alignments(const Run& run, const std::vector<int64_t>& unalignable, Preflight& found) {
  const nn::ModelConfig& model = run.config.model;
  if (unalignable.empty()) return;
  const std::string problem = fmt::format(
      "{} of {} transcripts have more tokens than the model has frames for their audio, and cannot "
      "be aligned: {}.",
      unalignable.size(), run.training->size(), some_ids(*run.training, unalignable));
  if (model.has_ctc() && model.has_transducer()) {
    found.warnings.push_back(problem + " The CTC head will not learn from them.");
    return;
  }
  report_skipped(
      run, unalignable, problem,
      "Check that they belong to their audio. If they do, use a tokenizer with longer pieces, a "
      "model that subsamples less, or a transducer",
      found);
}

void check_limits(const Run& run, const std::vector<int64_t>& too_long, Preflight& found) {
  if (too_long.empty()) return;
  constexpr size_t kListed = 20;
  const data::FrontEndConfig& front_end = run.config.features;
  report_skipped(run, too_long,
                 fmt::format("{} of {} utterances are longer than the {:g} s or the {} tokens that "
                             "this model takes: {}{}.",
                             too_long.size(), run.training->size(),
                             static_cast<double>(front_end.most_samples()) / front_end.sample_rate,
                             run.config.model.family().limits().tokens,
                             some_ids(*run.training, too_long, kListed),
                             too_long.size() > kListed ? ", which `plan --json` lists" : ""),
                 "Cut them into shorter utterances, each with its own transcript", found);
}

void check_validation_fits(const Run& run, Preflight& found) {
  const Listing& corpus = *run.validation;
  const std::unique_ptr<data::Tokenizer> stand_in = data::character_tokenizer({});
  const auto network = infer::Evaluator::network_for(
      *run.training_graph.model, run.tokenizer != nullptr ? *run.tokenizer : *stand_in,
      validation_options(run.config, corpus.size(), corpus.total_seconds(),
                         run.plan.placement.shards_weights()));
  const plan::Planner planner(network->graph(), run.training_graph.planner.platform(),
                              {.backward = false});
  const plan::Workload workload{
      .frames_per_second = run.workload.frames_per_second,
      .scan = [&](const plan::Workload::Visit& visit) { corpus.scan(visit); },
      .count_tokens = run.workload.count_tokens};
  // Any rank may get any utterance, so the smallest budget counts.
  int64_t budget = INT64_MAX;
  for (const plan::RankPlan& rank : run.plan.ranks) budget = std::min(budget, rank.arena.limit);
  const plan::FitCheck fit_check(workload, plan::Survey(workload), planner, budget);
  if (fit_check.too_large.empty()) return;
  found.warnings.push_back(fmt::format(
      "{} of {} validation utterances do not fit in memory, so all their words will count as "
      "errors: {}. Cut them shorter, or give the ranks more memory.",
      fit_check.too_large.size(), corpus.size(), some_ids(corpus, fit_check.too_large)));
}

void check_overlap(const Run& run, const DataFindings& data, Preflight& found) {
  if (!data.sought_all_clips) {
    found.note =
        "Validation audio was sought only among training utterances with the same length and "
        "transcript. `headroom stats TRAIN VALID` reads all, and lists repeated audio.";
  }
  const std::vector<int64_t>& shared = data.shared_clips;
  if (shared.empty()) return;
  found.warnings.push_back(fmt::format(
      "{} of {} validation utterances have the same audio as a training utterance, so validation "
      "will look better than the model is: {}. Take them out of data.train.",
      shared.size(), run.validation->size(), some_ids(*run.validation, shared)));
}

}  // namespace

Preflight::Preflight(const Run& run) {
  find_length(run, *this);
  check_schedule(run, *this);
  if (run.training != nullptr) check_ranks(run, *this);
  if (!run.plan.refusal.empty()) return;
  if (run.validation != nullptr) check_validation_fits(run, *this);
  if (run.data == nullptr) return;
  if (run.config.model.transcribes() && !run.data->has_text)
    refusal = "every transcript is empty. Check that data.train has them.";
  check_alignments(run, run.data->unalignable, *this);
  check_limits(run, run.data->too_long, *this);
  if (refusal.empty()) refusal = run.data->label_problem;
  if (run.validation != nullptr) check_overlap(run, *run.data, *this);
}

}  // namespace headroom::train
