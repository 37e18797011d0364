#include "cli/annotating.h"
#include "infer/align/aligner.h"
#include "selftest/start_check.h"

namespace headroom::cli {
namespace {

struct AlignConfig {
  WindowedConfig windowed;
  infer::PieceLimits limits{20};

  void declare(Schema& schema) {
    windowed.declare(schema);
    schema.add("align.max_seconds", limits.most_seconds, {1, 7200}, "The longest piece");
    schema.add("align.pause_seconds", limits.pause_seconds, {0.1, 7200},
               "A pause this long always ends a piece");
  }
};

std::vector<infer::Passage> aligned(const infer::Aligner& aligner, data::ReadEntry& read,
                                    infer::Hearing& hearing) {
  infer::Alignment alignment =
      aligner.align(read.entry.text, hearing.words(), hearing.frames, hearing.seconds);
  if (alignment.pieces.empty() && !read.entry.text.empty())
    reject("transcript not found",
           "no word of the transcript was found in the audio. Check that the two belong together.");
  if (alignment.has_unspoken_text)
    read.remarks.emplace_back(
        "had text that nobody says, which is in the pieces' field `unspoken`");
  if (alignment.has_unwritten_speech)
    read.remarks.emplace_back(
        "had speech that the transcript lacks, which is in no piece or in one of score 0");
  for (infer::Passage& piece : alignment.pieces) {
    if (!read.entry.language.empty()) piece.fields["lang"] = read.entry.language;
  }
  return std::move(alignment.pieces);
}

}  // namespace

Keys align_keys() { return keys_of<AlignConfig>(); }

ExitStatus align(const comm::World& world, const Words& words) {
  Arguments arguments(
      "align MODEL DATA... --out FILE.jsonl [key=value...] [--ctm FILE] [--srt FOLDER]",
      "Cuts long recordings and their transcripts into pieces, each with a score and word times, "
      "on\n"
      "all ranks. MODEL needs a CTC head. If it is interrupted, the same command goes on.\n\n"
      "  headroom align ctc-run lectures.jsonl --out pieces.jsonl align.max_seconds=15");
  const ManifestFlags flags(arguments);
  arguments.show_keys<AlignConfig>();
  if (!arguments.parse(world, words, 2, SIZE_MAX)) return ExitStatus::kDone;
  AlignConfig config;
  world.together([&] {
    config = arguments.config<AlignConfig>();
    config.windowed.validate();
  });
  config.windowed.inference.source_options.transcripts = data::SourceOptions::Transcripts::kUsed;

  const infer::Annotation::Files files = flags.files(world);
  infer::Job job(world, files.manifest);
  const Words& operands = arguments.operands();
  infer::Inference inference(world, operands.front(), config.windowed.inference,
                             {.on_all_ranks = true, .best_labels = infer::Aligner::kListedLabels},
                             selftest::check_at_start);
  const infer::Aligner aligner(*inference.saved.tokenizer, config.limits);
  infer::annotate(world, inference, job,
                  {"aligning",
                   {operands.begin() + 1, operands.end()},
                   config.windowed.inference.source_options,
                   config.windowed.inference.on_bad,
                   config.windowed.window_for(inference.saved.config),
                   deciding(settings_of(config)),
                   true,
                   [&](data::ReadEntry& read, infer::Hearing& hearing) {
                     return aligned(aligner, read, hearing);
                   },
                   files});
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
