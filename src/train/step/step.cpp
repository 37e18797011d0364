#include "train/step/step.h"

#include <cmath>
#include <deque>

#include "comm/heartbeat.h"
#include "device/host.h"
#include "run/non_finite.h"

namespace headroom::train {
namespace {

namespace heartbeat = comm::heartbeat;
using Outcome = run::Recovery::Outcome;

// One rank's part in the vote.
struct Ballot {
  Outcome outcome;
  double loss, divisor, gradient_squares;
  StepTotals own;
  double loading_seconds, busy_seconds, blocked_seconds;
};

// Splits the time since it was made into this rank's own work, and waits for other ranks.
class WorkClock {
 public:
  double blocked() const { return heartbeat::waited_seconds() - waited_before_; }
  double busy() const { return stopwatch_.seconds() - blocked(); }

 private:
  Stopwatch stopwatch_;
  double waited_before_ = heartbeat::waited_seconds();
};

// What the vote tells every rank.
struct Tally {
  Ballot total;
  StepTimes times;
};

Tally count_ballots(const std::vector<Ballot>& ballots) {
  Tally tally{.times = {.communication = INFINITY}};
  auto& [total, times] = tally;
  StepTotals& all = total.own;
  const auto ranks = static_cast<double>(ballots.size());
  for (const Ballot& ballot : ballots) {
    const StepTotals& own = ballot.own;
    total.outcome = std::max(total.outcome, ballot.outcome);
    total.loss += ballot.loss;
    total.divisor += ballot.divisor;
    total.gradient_squares += ballot.gradient_squares;
    all.utterances += own.utterances;
    all.audio_seconds += own.audio_seconds;
    all.skipped_seconds += own.skipped_seconds;
    all.metrics += own.metrics;
    for (const auto notice :
         {&Notices::incidents, &Notices::save, &Notices::saving, &Notices::pause})
      all.notices.*notice |= own.notices.*notice;
    all.micro_batches = std::max(all.micro_batches, own.micro_batches);
    all.planned_bytes = std::max(all.planned_bytes, own.planned_bytes);
    all.peak_bytes = std::max(all.peak_bytes, own.peak_bytes);
    all.resident_bytes = std::max(all.resident_bytes, own.resident_bytes);
    all.driver_bytes = std::max(all.driver_bytes, own.driver_bytes);
    times.compute += ballot.busy_seconds / ranks;
    times.loading += ballot.loading_seconds / ranks;
    times.communication = std::min(times.communication, ballot.blocked_seconds);
  }
  for (const Ballot& ballot : ballots)
    times.waiting += (ballot.blocked_seconds - times.communication) / ranks;
  return tally;
}

// Collective. The ballots go up a tree to rank 0, which needs them for the run's records, and only
// the tally comes back. Returns the total.
Ballot vote(const comm::World& world, const Ballot& own, StepResult& result) {
  const std::vector<Ballot> ballots = world.collect(own);
  Tally tally = count_ballots(ballots);
  world.broadcast(tally);
  result = {tally.total.own};
  result.times = tally.times;
  for (const Ballot& ballot : ballots) {
    const StepTotals& rank = ballot.own;
    result.timings.push_back({ballot.loading_seconds + ballot.busy_seconds, rank.audio_seconds});
    result.memory.push_back(
        {rank.planned_bytes, rank.peak_bytes, rank.resident_bytes, rank.driver_bytes});
  }
  return tally.total;
}

class Transaction {
 public:
  Transaction(Learner& learner, const StepRequest& request, const data::Batch& batch,
              Drills& drills, const run::IncidentSink& report)
      : learner_(learner),
        sharded_(learner.sharded_weights.get()),
        request_(request),
        drills_(drills),
        report_(report),
        work_{plan::groups_of(batch), request.lost_seconds},
        loss_scale_(learner.optimizer->loss_scale),
        scale_(loss_scale_.value()) {}

  ~Transaction() {
    if (sharded_ != nullptr) sharded_->before_collective = nullptr;
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  StepResult run() {
    if (sharded_ != nullptr) {
      sharded_->before_collective = [this](int collective, bool is_last) {
        drills_.before_collective(request_.step, learner_.state->device(), collective, is_last);
      };
    }
    learner_.recovery->begin();
    while (true) {
      const Ballot own = attempt();
      const WorkClock after_attempt;
      StepResult result;
      const Ballot total = vote(learner_.world, own, result);
      if (inspecting_ && total.outcome == Outcome::kAgain) {
        found_non_finite_ = true;
        skipped_at_floor_ |= is_at_floor();
      }
      result.met_non_finite = inspecting_;
      result.stopped = total.outcome == Outcome::kStop;
      if (result.stopped) return result;
      if (total.outcome == Outcome::kAgain || !is_sound(total)) continue;
      report_what_was_left_out();
      report_overflow();
      if (loss_scale_.is_dynamic()) result.loss_scale = scale_;
      if (result.utterances > 0) commit(total, result);
      result.times.compute += after_attempt.busy();
      result.times.communication += after_attempt.blocked();
      return result;
    }
  }

 private:
  bool is_at_floor() const { return scale_ <= loss_scale_.floor(); }

  // Whether the attempt's result can be committed. Otherwise this prepares the next attempt: it
  // changes the loss scale, or turns on the search for the op that gave a non-finite value.
  bool is_sound(const Ballot& total) {
    if (std::isfinite(total.loss) && std::isfinite(total.gradient_squares)) {
      // If the utterance that drove the loss scale to its floor has been skipped, retry once at the
      // usual scale, so that the other gradients keep their precision.
      if (!skipped_at_floor_ || scale_ == loss_scale_.value() || std::exchange(raised_again_, true))
        return true;
      scale_ = loss_scale_.value();
    } else if (std::isfinite(total.loss) && !is_at_floor()) {
      scale_ = loss_scale_.below(scale_);
    } else if (std::exchange(inspecting_, true)) {
      give_up();
    }
    return false;
  }

  Ballot attempt() {
    Ballot ballot{};
    unalignable_.clear();
    executions_.clear();
    learner_.state->clear_gradients();
    try {
      ballot.outcome = learner_.recovery->attempt(
          learner_.training_graph.planner, work_, packing_,
          [&](const plan::PlannedBatch& planned, bool is_last) {
            compute(planned, is_last, ballot);
          },
          report_);
    } catch (const run::Incident& non_finite) {
      work_.skip(non_finite.batch.utterances);
      found_non_finite_ = true;
      report_(non_finite);
      ballot.outcome = Outcome::kAgain;
    }
    if (request_.wants_stop) ballot.outcome = Outcome::kStop;
    heartbeat::enter(heartbeat::Phase::kReducing);
    if (sharded_ != nullptr) {
      for (const std::string& shortage : sharded_->finish())
        report_(run::while_exchanging(shortage));
    }
    ballot.gradient_squares = learner_.reducer->finish(*learner_.optimizer);

    StepTotals& own = ballot.own;
    own.skipped_seconds += work_.skipped_seconds;
    for (const data::Utterance* utterance : packing_.oversize)
      own.skipped_seconds += utterance->seconds;
    if (request_.notices) own.notices = request_.notices();
    // These incidents are recorded only after the vote, so they have to be announced here.
    own.notices.incidents |= inspecting_ || scale_ < loss_scale_.value() || !unalignable_.empty() ||
                             !packing_.oversize.empty() || !packing_.split.empty();
    own.micro_batches = static_cast<int>(packing_.batches.size());
    own.planned_bytes += learner_.plan.ranks[learner_.world.rank()].state();
    own.peak_bytes += learner_.state_bytes();
    own.resident_bytes = host::resident_bytes();
    own.driver_bytes = learner_.state->device().driver_bytes();
    ballot.loading_seconds = request_.loading_seconds;
    ballot.busy_seconds = clock_.busy();
    ballot.blocked_seconds = clock_.blocked();
    return ballot;
  }

  void compute(const plan::PlannedBatch& planned, bool is_last, Ballot& ballot) {
    const nn::Network& network = *learner_.training_graph.network;
    const nn::MicroBatch& batch = planned.batch;
    if (executions_.empty()) make_room_for_outputs();
    if (sharded_ != nullptr)
      sharded_->expect(static_cast<int>(packing_.batches.size() - executions_.size()));
    graph::Execution& execution =
        executions_.emplace_back(*learner_.state, planned.layout, learner_.recovery->arena());
    network.feed(execution, batch, request_.step);
    execution.scale_objectives(scale_);
    const RandomKey key = step_key(request_.seed, request_.step);
    heartbeat::enter(heartbeat::Phase::kForward);
    execution.run(key, [&](int instruction) {
      heartbeat::enter(instruction + 1 < planned.layout.program().backward_start()
                           ? heartbeat::Phase::kForward
                           : heartbeat::Phase::kBackward);
      if (is_last) drills_.after(request_.step, execution, instruction, batch);
      drills_.keep_poisoned(request_.step, execution, instruction, batch);
      // Other ranks' gradients must not arrive in a buffer that is still to be inspected.
      if (inspecting_) return inspect(execution, instruction, batch);
      if (is_last) learner_.reducer->advance(planned.layout.program(), instruction);
    });

    StepTotals& own = ballot.own;
    own.planned_bytes = std::max(own.planned_bytes, planned.layout.bytes());
    own.peak_bytes = std::max(own.peak_bytes, execution.high_water());
    // The host goes straight on to the next micro-batch, so that the device never waits for it.
    execution.start_saving_outputs(outputs_);
    if (!is_last) return;
    execution.device().synchronize();
    for (size_t i = 0; i < executions_.size(); ++i)
      add_losses(executions_[i], packing_.batches[i].batch, ballot);
  }

  void make_room_for_outputs() {
    int64_t bytes = 0;
    for (const plan::PlannedBatch& planned : packing_.batches)
      bytes += graph::Execution::output_bytes(planned.layout);
    outputs_ = learner_.recovery->arena().room_for_outputs(bytes);
  }

  void add_losses(const graph::Execution& execution, const nn::MicroBatch& batch, Ballot& ballot) {
    StepTotals& own = ballot.own;
    const std::vector<nn::UtteranceLoss> losses =
        learner_.training_graph.network->losses(execution, batch);
    for (size_t i = 0; i < losses.size(); ++i) {
      const data::Utterance& utterance = *batch.utterances[i];
      if (!losses[i].aligned) unalignable_.emplace_back(&utterance, losses[i].used);
      (losses[i].used ? own.audio_seconds : own.skipped_seconds) += utterance.seconds;
      if (!losses[i].used) continue;
      ++own.utterances;
      ballot.loss += losses[i].loss;
      ballot.divisor += losses[i].divisor;
      own.metrics += losses[i].metrics;
    }
  }

  void inspect(const graph::Execution& execution, int instruction,
               const nn::MicroBatch& batch) const {
    const bool is_backward = instruction >= execution.layout().program().backward_start();
    if (is_backward && !is_at_floor()) return;  // A lower scale may mend it.
    run::require_finite(execution, instruction, batch,
                        is_backward && loss_scale_.is_dynamic()
                            ? fmt::format("with the loss scale at its floor of {:g}, ", scale_)
                            : "");
  }

  // Skips this rank's batch. No op gave a non-finite value, so the gradient's sum or its square
  // must have overflowed.
  void give_up() {
    found_non_finite_ = true;
    if (work_.groups.empty()) return;
    const run::Incident incident{.kind = "nonfinite",
                                 .action = "skipped",
                                 .message = "the gradient's norm overflows",
                                 .batch = plan::batch_of(work_.groups),
                                 .op = "the gradient's norm"};
    work_.skip(incident.batch.utterances);
    report_(incident);
  }

  // These incidents recur in every attempt, so only those of the last attempt are reported.
  void report_what_was_left_out() {
    const plan::Planner& planner = learner_.training_graph.planner;
    for (const data::Utterance* utterance : packing_.oversize)
      report_(run::too_large(planner, {utterance}, "skipped", "an utterance"));
    for (const plan::Group& group : packing_.split)
      report_(run::too_large(planner, group, "split", "a group"));
    for (const auto& [utterance, used] : unalignable_) {
      const int64_t tokens = std::ssize(utterance->tokens);
      const nn::Family::Limits limits = learner_.training_graph.model->config.family().limits();
      const std::string message =
          limits.allow(utterance->frames, tokens)
              ? fmt::format("a transcript of {} tokens is too long for {:.2f} s of audio{}", tokens,
                            utterance->seconds, used ? " under one of the two heads" : "")
              : fmt::format("{:.2f} s of audio with {} tokens is more than the model takes at once",
                            utterance->seconds, tokens);
      report_({"unalignable", used ? "kept" : "skipped", message, {{utterance}, {1}}});
    }
    if (inspecting_ && !found_non_finite_ && learner_.world.leads()) {
      report_({"nonfinite", "retried", "a value was not finite, but the replay was clean"});
    }
  }

  void report_overflow() const {
    if (scale_ == loss_scale_.value() || !learner_.world.leads()) return;
    report_(
        {"overflow", "retried",
         fmt::format("a gradient overflowed fp16 at a loss scale of {:g}; the step passed at {:g}",
                     loss_scale_.value(), scale_)});
  }

  void commit(const Ballot& total, StepResult& result) {
    const double share = 1 / std::max(total.divisor, 1.0);
    const double scale = share / scale_;
    result.loss = total.loss * share;
    loss_scale_.commit(scale_);
    result.gradient_norm = std::sqrt(total.gradient_squares) * scale;
    result.updated = true;
    heartbeat::enter(heartbeat::Phase::kUpdating);
    try {
      learner_.optimizer->update(*learner_.mesh.within, request_.learning_rate, scale,
                                 result.gradient_norm);
    } catch (const std::exception& error) {
      throw Error(ExitStatus::kFault,
                  fmt::format("the update of step {} failed: {}", request_.step, error.what()));
    }
  }

  Learner& learner_;
  optim::ShardedWeights* sharded_;  // Null if the weights are whole.
  const StepRequest& request_;
  Drills& drills_;
  const run::IncidentSink& report_;
  WorkClock clock_;
  run::Work work_;
  optim::LossScale& loss_scale_;
  double scale_;  // Of the loss, in this attempt.
  bool skipped_at_floor_ = false, raised_again_ = false;
  plan::Packing packing_;
  std::deque<graph::Execution> executions_;  // Of this attempt's micro-batches so far.
  Carver outputs_;
  std::vector<std::pair<const data::Utterance*, bool>> unalignable_;  // And whether it was used.
  // Only a replay looks at every op's output, which costs too much for every step.
  bool inspecting_ = false, found_non_finite_ = false;
};

}  // namespace

StepResult run_step(Learner& learner, const StepRequest& request, const data::Batch& batch,
                    Drills& drills, const run::IncidentSink& report) {
  return Transaction(learner, request, batch, drills, report).run();
}

}  // namespace headroom::train
