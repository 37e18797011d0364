#include "infer/evaluator.h"

#include <algorithm>

#include "infer/checked_run.h"
#include "infer/long_utterances.h"
#include "infer/stream/chunked.h"

namespace headroom::infer {

std::unique_ptr<const nn::Network> Evaluator::network_for(const nn::Model& model,
                                                          const data::Tokenizer& tokenizer,
                                                          const Options& options) {
  return model.network(
      {.mode = {.chunking = options.chunking},
       .losses = options.losses,
       .streams = options.streams,
       .search = nn::NetworkOptions::Search{options.use_ctc, options.beam, tokenizer.unknown_id(),
                                            options.stops_loops, options.weights_are_lent,
                                            options.guide, options.best_labels},
       .skipped_passes = options.skipped_passes,
       .language = options.language});
}

Evaluator::Evaluator(const nn::Model& model, const data::Tokenizer& tokenizer,
                     const graph::ModelState& state, run::Recovery& recovery,
                     run::IncidentSink report, const Options& options,
                     std::shared_ptr<const nn::Network> network)
    : tokenizer_(tokenizer),
      state_(state),
      recovery_(recovery),
      report_(std::move(report)),
      network_(network ? std::move(network) : network_for(model, tokenizer, options)),
      stride_(model.config.subsampling_factor()),
      most_frames_(model.config.family().limits().frames),
      planner_(network_->graph(), {state.device().kind(), state.type()}, {.backward = false}),
      losses_(options.losses),
      group_size_(options.group_size) {
  if (!options.streams) return;
  stream_model_.emplace(StreamModel{*network_, planner_, state, recovery.arena(),
                                    nn::windows_of(model.config.streaming(), options.chunking),
                                    stride_, options.use_ctc || !model.config.has_transducer()});
}

double Evaluator::chunk_seconds() const {
  return state_.device().kind() == DeviceKind::kCuda ? 1200 : 120;
}

std::vector<Transcript> Evaluator::transcribe(std::span<const data::Utterance> utterances) {
  if (stream_model_) {
    std::vector<Transcript> transcripts =
        decode_in_chunks(*stream_model_, utterances, recovery_, report_);
    for (Transcript& each : transcripts)
      each.hypothesis = tokenizer_.decode(nn::ids_of(each.labels));
    return transcripts;
  }
  const auto fits = [&](const data::Utterance& each) { return each.frames <= most_frames_; };
  if (std::ranges::all_of(utterances, fits)) return transcribe_whole(utterances);

  std::vector<data::Utterance> short_ones;
  std::ranges::copy_if(utterances, std::back_inserter(short_ones), fits);
  const TranscribeWhole whole = [&](auto some) { return transcribe_whole(some); };
  std::vector<Transcript> of_short, transcripts;
  if (!short_ones.empty()) of_short = whole(short_ones);
  auto next = of_short.begin();
  for (const data::Utterance& each : utterances) {
    transcripts.push_back(fits(each) ? std::move(*next++)
                                     : transcribe_in_pieces(each, most_frames_, tokenizer_, whole));
  }
  return transcripts;
}

std::vector<Transcript> Evaluator::transcribe_whole(std::span<const data::Utterance> utterances) {
  std::vector<Transcript> transcripts(utterances.size());
  run::Work work;
  for (size_t i = 0; i < utterances.size(); ++i) {
    if (i % group_size_ == 0) work.groups.emplace_back();
    work.groups.back().push_back(&utterances[i]);
  }

  const auto compute = [&](const plan::PlannedBatch& planned, bool /*is_last*/) {
    graph::Execution execution(state_, planned.layout, recovery_.arena());
    network_->feed(execution, planned.batch, 1);
    run_checked(execution, *network_, planned.batch);
    const std::vector<nn::UtteranceLoss> losses = network_->losses(execution, planned.batch);
    std::vector<nn::Decoded> results = network_->has_search()
                                           ? network_->decoded(execution)
                                           : std::vector<nn::Decoded>(losses.size());
    for (size_t i = 0; i < results.size(); ++i) {
      const data::Utterance* utterance = planned.batch.utterances[i];
      std::vector<nn::TimedLabel>& labels = results[i].labels;
      for (nn::TimedLabel& label : labels) {
        label.first *= stride_;
        label.end = std::min(label.end * stride_, utterance->frames);
      }
      transcripts[utterance - utterances.data()] = {
          tokenizer_.decode(nn::ids_of(labels)),
          losses[i].used ? std::optional(losses[i].loss) : std::nullopt,
          true,
          std::move(labels),
          losses[i].divisor,
          losses[i].metrics,
          true,
          std::move(results[i].language),
          std::move(results[i].best_tokens)};
    }
  };
  plan::Packing packing;
  recovery_.begin();
  for (auto outcome = run::Recovery::Outcome::kAgain; outcome != run::Recovery::Outcome::kDone;) {
    try {
      outcome = recovery_.attempt(planner_, work, packing, compute, report_);
    } catch (const run::Incident& non_finite) {
      work.skip(non_finite.batch.utterances);
      for (const data::Utterance* utterance : non_finite.batch.utterances)
        transcripts[utterance - utterances.data()] = {.finite = false};
      report_(non_finite);
    }
    if (outcome == run::Recovery::Outcome::kStop) fail("out of memory, and memory.on_oom is stop");
  }
  for (const data::Utterance* utterance : packing.oversize) {
    report_(run::too_large(planner_, {utterance}, "skipped",
                           fmt::format("decoding {:.1f} s of audio", utterance->seconds)));
  }
  return transcripts;
}

void Evaluator::transcribe_share(const data::Corpus& corpus, int rank, int ranks,
                                 const Visit& visit) {
  const auto after = [&](int64_t index) {
    return ++index % group_size_ != 0 ? index : index + int64_t{ranks - 1} * group_size_;
  };
  transcribe_from(corpus, int64_t{rank} * group_size_, after, visit);
}

void Evaluator::transcribe_ranges(const data::Corpus& corpus,
                                  const std::vector<data::EntryRange>& ranges, const Visit& visit) {
  const auto after = [&](int64_t index) {
    const auto range = std::ranges::upper_bound(ranges, ++index, {}, &data::EntryRange::end);
    return range == ranges.end() ? corpus.size() : std::max(index, range->first);
  };
  transcribe_from(corpus, after(-1), after, visit);
}

void Evaluator::transcribe_from(const data::Corpus& corpus, int64_t first,
                                const std::function<int64_t(int64_t)>& after, const Visit& visit) {
  for (int64_t index = first; index < corpus.size();) {
    std::vector<data::Utterance> chunk;
    std::vector<int64_t> indices;
    for (double seconds = 0;
         index < corpus.size() && (seconds < chunk_seconds() || index % group_size_ != 0);
         index = after(index)) {
      try {
        data::Utterance utterance;
        corpus.read(index, std::nullopt, utterance);
        if (losses_) utterance.tokens = tokenizer_.encode(utterance.text);
        // Every validation draws the same masks, so that the losses can be compared.
        utterance.key = root_key(0, RandomPurpose::kUtterance).derive(index);
        seconds += utterance.seconds;
        indices.push_back(index);
        chunk.push_back(std::move(utterance));
      } catch (const std::bad_alloc&) {
        const data::Utterance unread{.id = corpus.id(index), .text = corpus.text(index)};
        report_({"oom",
                 chunk.empty() ? "skipped" : "retried",
                 "the host ran out of memory for an utterance",
                 {{&unread}}});
        if (!chunk.empty()) break;
        indices.clear();
        visit(index, unread, {});
      }
    }
    const std::vector<Transcript> transcripts = transcribe(chunk);
    for (size_t i = 0; i < chunk.size(); ++i) visit(indices[i], chunk[i], transcripts[i]);
  }
}

}  // namespace headroom::infer
