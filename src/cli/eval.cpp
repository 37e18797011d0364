#include <cmath>
#include <map>
#include "base/log.h"
#include "cli/annotating.h"
#include "cli/commands.h"
#include "data/prepare/tokenizer_training.h"
#include "formats/json_file.h"
#include "infer/inference.h"
#include "infer/jobs/evaluation.h"
#include "infer/score_text.h"
#include "io/new_path.h"
#include "nn/languages.h"
#include "run/datasets.h"
#include "selftest/start_check.h"

namespace headroom::cli {
namespace {

constexpr size_t kListedConfusions = 20;

struct EvalConfig {
  infer::InferenceConfig inference;
  scoring::ScoreConfig score;

  void declare(Schema& schema) {
    inference.declare(schema);
    score.declare(schema);
  }
};

Json utterance_json(const infer::Evaluated& each, const scoring::ErrorCounts& normalized) {
  const infer::Transcript& transcript = each.transcript;
  Json json = {{"id", each.utterance.id},
               {"text", each.utterance.text},
               {"hypothesis", transcript.hypothesis},
               {"loss", transcript.loss ? Json(*transcript.loss) : Json()},
               {"loss_per_token", each.loss_per_token},
               {"normalized_words", normalized.words},
               {"normalized_word_errors", normalized.word_errors()}};
  if (!transcript.language.empty()) json["lang"] = transcript.language;
  return json;
}

// The utterances whose references fit their audio worst, the worst first.
class Suspects {
 public:
  explicit Suspects(size_t most) : most_(most) {}

  void add(const infer::Evaluated& each) {
    if (most_ == 0 || std::isnan(each.loss_per_token)) return;
    worst_.emplace(each.loss_per_token, each);
    if (worst_.size() > most_) worst_.erase(std::prev(worst_.end()));
  }
  void print() const {
    for (const auto& [loss, each] : worst_) {
      fmt::print("{}: {}\nref: {}\nhyp: {}\n", printable(each.utterance.id),
                 std::isinf(loss) ? "too long for its audio or for the model"
                                  : fmt::format("a loss of {:.3f} for a token", loss),
                 each.utterance.text, each.transcript.hypothesis);
    }
  }
  Json ids() const {
    Json all = Json::array();
    for (const auto& [loss, each] : worst_) all.push_back(each.utterance.id);
    return all;
  }

 private:
  size_t most_;
  std::multimap<double, infer::Evaluated, std::greater<>> worst_;
};

struct EvalFlags {
  bool as_json = false;
  int shown = 0, worst = 0;
  std::string out;
};

void warn_of_gaps(const infer::SetScores& scores, int64_t skipped) {
  if (const int64_t undecoded = scores.total().sums.undecoded; undecoded > 0)
    log::warn("{} utterances could not be decoded; all their words count as errors", undecoded);
  if (skipped > 0) log::warn("the scores leave out {} bad entries of the data", skipped);
  for (size_t i = 0; i < scores.sets().size(); ++i) {
    if (scores.sets()[i].errors.normalized.words > 0) continue;
    log::warn("{} has no WER, as its transcripts have no words. Check the field that holds them",
              scores.names()[i]);
  }
}

// Collective.
std::vector<fs::path> import_data(const comm::World& world, const infer::Inference& inference,
                                  const infer::InferenceConfig& config,
                                  const std::vector<fs::path>& sources, const fs::path& folder) {
  data::SourceOptions source_options = config.source_options;
  source_options.transcripts = data::SourceOptions::Transcripts::kUsed;
  return run::store_for_each(world, {.sources = sources,
                                     .out = folder / "data",
                                     .front_end = inference.saved.front_end,
                                     .on_bad = config.on_bad,
                                     .threads = inference.placement.threads,
                                     .source_options = source_options,
                                     .is_temporary = true});
}

void check_corpus(const infer::Inference& inference, const data::Corpus& corpus) {
  const std::string problem = nn::problem_with_languages(
      inference.saved.config, corpus.languages(), inference.options.language, true,
      [&](int64_t index) { return corpus.id(index); });
  if (!problem.empty()) refuse("{}", problem);
  data::report_unknown_characters(*inference.saved.tokenizer, corpus, data::Use::kScoring);
}

Json streaming_json(const infer::Inference& inference, const infer::Delays& delays) {
  const nn::ChunkWindows& windows = inference.evaluator.stream_model().windows;
  const double hop = inference.saved.front_end.hop_ms();
  return {{"chunk_ms", hop * windows.shift()},
          {"left_context_ms", hop * windows.streaming.stride() * windows.chunking.left},
          {"emission_delay_ms", delays.to_json()}};
}

void print_streaming(const Json& streaming) {
  fmt::print("chunks of {:g} ms, which see {:g} ms before them\n",
             streaming["chunk_ms"].get<double>(), streaming["left_context_ms"].get<double>());
  const Json& delay = streaming["emission_delay_ms"];
  if (delay.is_null()) return;
  fmt::print(
      "emission delay: the last token comes {:.0f} ms after the speech ends (median), and within "
      "{:.0f} ms in 90% of the utterances\n",
      delay["median"].get<double>(), delay["p90"].get<double>());
}

void report_scores(const infer::Inference& inference, infer::Job& job, infer::SetScores scores,
                   int64_t skipped, scoring::Normalize normalize, EvalFlags flags) {
  const bool makes_json = flags.as_json || !flags.out.empty();
  Json utterances = Json::array();
  Suspects suspects(flags.worst);
  infer::Delays delays(inference.saved.front_end.hop_ms());
  int64_t index = 0;
  infer::for_each_evaluated(job, [&](const infer::Evaluated& each) {
    const infer::Score score(each.utterance, each.transcript, normalize);
    scores.add(index++, score);
    suspects.add(each);
    if (each.transcript.delay) delays.add(*each.transcript.delay);
    if (makes_json) utterances.push_back(utterance_json(each, score.errors.normalized));
    if (!flags.as_json && flags.shown-- > 0)
      fmt::print("ref: {}\nhyp: {}\n", each.utterance.text, each.transcript.hypothesis);
  });
  warn_of_gaps(scores, skipped);
  Json all = scores.total().to_json(kListedConfusions);
  all["normalize"] = scoring::name_of(normalize);
  all["skipped"] = skipped;
  all["sets"] = scores.to_json(kListedConfusions);
  if (flags.worst > 0) all["worst"] = suspects.ids();
  if (inference.options.streams) all["streaming"] = streaming_json(inference, delays);
  all["utterances"] = std::move(utterances);
  if (!flags.out.empty()) {
    io::NewPath file(flags.out, false);
    write_file(file.draft(), to_text(all) + "\n");
    file.publish();
    job.discard();
  }
  if (flags.as_json) return fmt::print("{}\n", to_text(all));
  suspects.print();
  fmt::print("{}", infer::score_report(scores, normalize, skipped));
  if (inference.options.streams) print_streaming(all["streaming"]);
}

}  // namespace

ExitStatus eval(const comm::World& world, const Words& words) {
  Arguments arguments(
      "eval MODEL DATA... [key=value...] [--json] [--show N] [--worst N] [--out FILE.json]",
      "Decodes, and gives the normalised WER and CER, their errors and the mean loss of an\n"
      "utterance, for all the data and for each DATA. MODEL is a run folder, a checkpoint, a\n"
      "Hugging Face folder or hf://OWNER/NAME, a .nemo file, or a .pt file of fairseq or "
      "icefall.\n\n"
      "  headroom eval run test.jsonl --show 5");
  EvalFlags flags;
  arguments.flags()("json", options::bool_switch(&flags.as_json),
                    "Print JSON, with every utterance")(
      "show", options::value(&flags.shown)->value_name("N"), "Print the first N transcripts")(
      "worst", bounded(flags.worst, "worst", 1, INT_MAX),
      "List the N utterances with the highest loss for a token")(
      "out", options::value(&flags.out)->value_name("FILE.json"),
      "Write the JSON here. If it is interrupted, the same command then goes on");
  arguments.show_keys<EvalConfig>();
  if (!arguments.parse(world, words, 2, SIZE_MAX)) return ExitStatus::kDone;
  EvalConfig config;
  world.together([&] { config = arguments.config<EvalConfig>(); });
  const Words& operands = arguments.operands();
  infer::Job job(world, flags.out);
  infer::Inference inference(world, operands.front(), config.inference,
                             {.losses = true, .on_all_ranks = true}, selftest::check_at_start);
  world.together([&] {
    if (inference.options.streams && flags.worst > 0)
      refuse(
          "--worst ranks by the loss, which decoding in chunks does not give. Leave "
          "decode.chunk_ms and decode.left_context_ms out.");
  });
  const std::vector<fs::path> sources(operands.begin() + 1, operands.end());
  const std::vector<fs::path> stores =
      import_data(world, inference, config.inference, sources, job.folder());
  std::unique_ptr<const data::Corpus> corpus;
  world.patiently([&] {
    corpus = std::make_unique<data::Corpus>(stores, inference.saved.front_end);
    if (world.leads()) check_corpus(inference, *corpus);
  });
  infer::decode_corpus(inference, job, *corpus, deciding(settings_of(config)));
  world.patiently([&] {
    if (!world.leads()) return;
    int64_t skipped = 0;
    for (const fs::path& store : stores) skipped += data::read_catalog(store).summary.skipped;
    report_scores(inference, job, {*corpus, sources}, skipped, config.score.normalize, flags);
  });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
