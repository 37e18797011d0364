#include "base/log.h"
#include "cli/commands.h"
#include "data/prepare/tokenizer_training.h"
#include "formats/json_file.h"
#include "infer/inference.h"
#include "infer/score_text.h"
#include "io/temp_folder.h"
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

Json utterance_json(const data::Utterance& utterance, const infer::Transcript& transcript,
                    const scoring::ErrorCounts& normalized) {
  Json json = {{"id", utterance.id},
               {"text", utterance.text},
               {"hypothesis", transcript.hypothesis},
               {"loss", transcript.loss ? Json(*transcript.loss) : Json()},
               {"normalized_words", normalized.words},
               {"normalized_word_errors", normalized.word_errors()}};
  if (!transcript.language.empty()) json["lang"] = transcript.language;
  return json;
}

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

std::vector<fs::path> import_data(const infer::Inference& inference,
                                  const infer::InferenceConfig& config,
                                  const std::vector<fs::path>& sources, const TempFolder& scratch) {
  data::SourceOptions source_options = config.source_options;
  source_options.transcripts = data::SourceOptions::Transcripts::kUsed;
  return run::store_for_each({}, {.sources = sources,
                                  .out = scratch / "data",
                                  .front_end = inference.saved.front_end,
                                  .on_bad = config.on_bad,
                                  .threads = inference.placement.threads,
                                  .source_options = source_options,
                                  .is_temporary = true});
}

void evaluate(infer::Inference& inference, const std::vector<fs::path>& sources,
              const std::vector<fs::path>& stores, scoring::Normalize normalize, bool as_json,
              int shown) {
  const data::Corpus corpus(stores, inference.saved.front_end);
  const std::string problem =
      nn::problem_with_languages(inference.saved.config, corpus.languages(), true,
                                 [&](int64_t index) { return corpus.id(index); });
  if (!problem.empty()) refuse("{}", problem);
  int64_t skipped = 0;
  for (const fs::path& store : stores) skipped += data::read_catalog(store).summary.skipped;
  data::report_unknown_characters(*inference.saved.tokenizer, corpus, data::Use::kScoring);

  Json utterances = Json::array();
  infer::SetScores scores(corpus, sources);
  inference.evaluator.transcribe_share(
      corpus, 0, 1,
      [&](int64_t index, const data::Utterance& utterance, const infer::Transcript& transcript) {
        const infer::Score score(utterance, transcript, normalize);
        scores.add(index, score);
        if (as_json) {
          utterances.push_back(utterance_json(utterance, transcript, score.errors.normalized));
        } else if (shown-- > 0) {
          fmt::print("ref: {}\nhyp: {}\n", utterance.text, transcript.hypothesis);
        }
      });
  warn_of_gaps(scores, skipped);
  if (!as_json) return fmt::print("{}", infer::score_report(scores, normalize, skipped));
  Json all = scores.total().to_json(kListedConfusions);
  all["normalize"] = scoring::name_of(normalize);
  all["skipped"] = skipped;
  all["sets"] = scores.to_json(kListedConfusions);
  all["utterances"] = std::move(utterances);
  fmt::print("{}\n", to_text(all));
}

}  // namespace

ExitStatus eval(const comm::World& world, const Words& words) {
  Arguments arguments(
      "eval MODEL DATA... [key=value...] [--json] [--show N]",
      "Decodes, and gives the normalised WER and CER, their errors and the mean loss of an\n"
      "utterance, for all the data and for each DATA. MODEL is a run folder, a checkpoint, a\n"
      "Hugging Face folder, a .nemo file or the .pt file of fairseq or icefall.\n\n"
      "  headroom eval run test.jsonl --show 5");
  bool as_json = false;
  int shown = 0;
  arguments.flags()("json", options::bool_switch(&as_json), "Print JSON, with every utterance")(
      "show", options::value(&shown)->value_name("N"), "Print the first N transcripts");
  arguments.show_keys<EvalConfig>();
  if (!arguments.parse(world, words, 2, SIZE_MAX)) return ExitStatus::kDone;
  EvalConfig config;
  world.together([&] { config = arguments.config<EvalConfig>(); });
  const Words& operands = arguments.operands();
  infer::Inference inference(world, operands.front(), config.inference, true,
                             selftest::check_at_start);

  const std::vector<fs::path> sources(operands.begin() + 1, operands.end());
  std::optional<TempFolder> scratch;
  std::vector<fs::path> stores;
  world.patiently([&] {
    if (world.leads())
      stores = import_data(inference, config.inference, sources, scratch.emplace());
  });
  inference.shared.on_leader(
      [&] { evaluate(inference, sources, stores, config.score.normalize, as_json, shown); });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
