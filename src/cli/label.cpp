#include "cli/annotating.h"
#include "infer/jobs/cutting.h"
#include "selftest/start_check.h"

namespace headroom::cli {
namespace {

struct LabelConfig {
  WindowedConfig windowed;
  infer::PieceLimits limits{0};

  bool cuts() const { return limits.most_seconds > 0; }

  void declare(Schema& schema) {
    windowed.declare(schema);
    schema.add("label.max_seconds", limits.most_seconds, {0, 7200},
               "Cut recordings at pauses, into pieces of at most this length; 0 keeps them whole");
    schema.add("label.pause_seconds", limits.pause_seconds, {0.1, 7200},
               "With label.max_seconds, a pause this long always ends a piece");
  }
};

std::vector<infer::Passage> labelled(const data::Entry& entry, infer::Hearing& hearing,
                                     const LabelConfig& config) {
  infer::Passage whole{0, hearing.seconds, hearing.words(), Json::object()};
  if (!hearing.language.empty() && entry.language.empty()) whole.fields["lang"] = hearing.language;
  if (!entry.language.empty()) whole.fields["lang"] = entry.language;
  // An earlier transcript belongs to no one piece.
  if (!entry.text.empty() && !config.cuts()) whole.fields["original_text"] = entry.text;
  std::vector<infer::Passage> passages =
      config.cuts() ? infer::cut_into_pieces(whole, config.limits) : std::vector{whole};
  for (infer::Passage& passage : passages)
    passage.fields["confidence"] = infer::rounded(infer::mean_confidence(passage.words), 4);
  return passages;
}

}  // namespace

Keys label_keys() { return keys_of<LabelConfig>(); }

ExitStatus label(const comm::World& world, const Words& words) {
  Arguments arguments(
      "label MODEL DATA... --out FILE.jsonl [key=value...] [--ctm FILE] [--srt FOLDER]",
      "Transcribes sources or folders of audio, on all ranks, into a manifest with confidences "
      "and\n"
      "word times. If it is interrupted, the same command goes on.\n\n"
      "  headroom label run untranscribed.jsonl --out labelled.jsonl");
  const ManifestFlags flags(arguments);
  arguments.show_keys<LabelConfig>();
  if (!arguments.parse(world, words, 2, SIZE_MAX)) return ExitStatus::kDone;
  LabelConfig config;
  world.together([&] {
    config = arguments.config<LabelConfig>();
    config.windowed.validate();
    if (config.cuts() && config.limits.most_seconds < 1)
      refuse("label.max_seconds is {}. Make it at least 1, or 0.", config.limits.most_seconds);
  });
  config.windowed.inference.source_options.transcripts = data::SourceOptions::Transcripts::kUnused;

  const infer::Annotation::Files files = flags.files(world);
  infer::Job job(world, files.manifest);
  const Words& operands = arguments.operands();
  infer::Inference inference(world, operands.front(), config.windowed.inference,
                             {.on_all_ranks = true}, selftest::check_at_start);
  const auto annotate = [&](data::ReadEntry& read, infer::Hearing& hearing) {
    std::vector<infer::Passage> passages = labelled(read.entry, hearing, config);
    if (passages.empty()) read.remarks.emplace_back("had no words, and so gave no piece");
    return passages;
  };
  infer::annotate(world, inference, job,
                  {"labelling",
                   {operands.begin() + 1, operands.end()},
                   config.windowed.inference.source_options,
                   config.windowed.inference.on_bad,
                   config.windowed.window_for(inference.saved.config),
                   deciding(settings_of(config)),
                   config.cuts(),
                   annotate,
                   files});
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
