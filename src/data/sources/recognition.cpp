#include "data/sources/recognition.h"

#include "base/text.h"
#include "data/sources/audio_folder.h"
#include "data/sources/fairseq_manifest.h"
#include "data/sources/fields.h"
#include "data/sources/json_records.h"
#include "data/sources/kaldi/kaldi_folder.h"
#include "data/sources/lhotse/cut_set.h"
#include "data/sources/librispeech.h"
#include "data/sources/nemo_manifest.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"
#include "data/sources/table.h"
#include "data/sources/tarred_set.h"

namespace headroom::data {
namespace {

using Shared = std::shared_ptr<SourceContext>;

// A title or some broken lines may come before the first line that reveals the layout.
constexpr int kLinesTried = 100;

bool starts_json(std::string_view line) {
  line = trim(line);
  if (line.starts_with('[')) {
    line = trim(line.substr(1));
    if (line.empty() || line == "]") return true;
  }
  if (!line.starts_with('{')) return false;
  line = trim(line.substr(1));
  return line.empty() || line.starts_with('"') || line.starts_with('\'') || line.starts_with('}');
}

std::unique_ptr<Source> open_json(const fs::path& path, const Shared& context) {
  JsonRecords records(path);
  for (int tried = 0; tried < kLinesTried; ++tried) {
    const std::optional<io::Line> record = records.next();
    if (!record) break;
    try {
      const Fields fields(*record);
      if (fields.has("audio_filepath") || fields.has("audio_filename")) break;
      if (is_cut(fields)) return open_cuts(path, {path}, context);
      if (fields.has("recording_id") || (fields.has("sources") && fields.has("num_samples"))) {
        refuse(
            "{}: these are Lhotse's recordings, supervisions or features, not its cuts. Join them "
            "with `lhotse cut simple`, and give the result.",
            path.string());
      }
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): the source reports the line.
    }
  }
  return open_nemo_manifest(path, context);
}

std::unique_ptr<Source> open_text(const fs::path& path, const Shared& context) {
  io::TextFile file(path);
  // A header with no transcript column is only a fallback: it may be a title, such as "Audio".
  std::optional<TableHeader> without_text;
  int lines = 0;
  for (; lines < kLinesTried; ++lines) {
    const std::optional<io::Line> line = file.next_filled_line();
    if (!line) break;
    if (auto header = TableHeader::find_in(*line)) {
      if (header->columns[FieldNames::kText]) return open_table(path, *header, context);
      if (!without_text || header->row.cells.size() > without_text->row.cells.size()) {
        without_text = std::move(header);
      }
    }
    // A line with just "audio" could also be the root folder of a fairseq manifest.
    const bool in_table = without_text && without_text->row.cells.size() > 1;
    if (!in_table && is_fairseq_row(line->text)) return open_fairseq_manifest(path, context);
    if (!in_table && starts_json(line->text)) return open_json(path, context);
    if (line->text.find("manifest_filepath:") != std::string::npos) {
      refuse("{}: this is a NeMo config. List its manifests or tarred sets as the data instead.",
             path.string());
    }
  }
  if (without_text) return open_table(path, *without_text, context);
  if (lines == 0) return open_nemo_manifest(path, context);
  if (auto manifest = open_loose_fairseq_manifest(path, context)) return manifest;
  refuse(
      "{}: this is not a list of utterances in a known layout. Give JSON lines with "
      "`audio_filepath`, Lhotse's cuts, fairseq's .tsv, or a table whose header names `path` and "
      "`text`, with commas, semicolons or tabs between.",
      path.string());
}

std::unique_ptr<Source> open_file(const fs::path& path, const Shared& context) {
  if (!is_there(path)) return open_text(path, context);  // open_text() reports the missing file.
  const fs::path name = path.filename(), folder = path.has_parent_path() ? path.parent_path() : ".";
  if (name == "wav.scp" || name == "feats.scp" ||
      ((name == "text" || name == "segments") && is_kaldi_folder(folder))) {
    return open_kaldi_folder(folder, context);
  }
  if (auto chapter = open_librispeech(path, context)) return chapter;
  if (name.extension() == ".tar" || name.stem().extension() == ".tar" ||
      name.extension() == ".tgz") {
    refuse("{}: this is an archive. Give a tarred set's or a Shar's folder; unpack any other.",
           path.string());
  }
  return open_text(path, context);
}

std::vector<std::string> likely_lists_in(const fs::path& folder) {
  constexpr size_t kMostShown = 12;
  std::vector<std::string> likely;
  for (const fs::path& path : contents_of_folder(folder)) {
    const fs::path kind = (path.extension() == ".gz" ? path.stem() : path).extension();
    if (kind == ".json" || kind == ".jsonl" || kind == ".tsv" || kind == ".csv" ||
        (kind.empty() && is_kaldi_folder(path))) {
      likely.push_back(path.filename());
    }
    if (likely.size() == kMostShown) break;
  }
  return likely;
}

std::unique_ptr<Source> open_folder(const fs::path& folder, const Shared& context) {
  if (is_kaldi_folder(folder)) return open_kaldi_folder(folder, context);
  if (auto shards = numbered_files(folder, "cuts.", ".jsonl"); !shards.empty()) {
    return open_cuts(folder, std::move(shards), context);
  }
  if (auto split = open_librispeech(folder, context)) return split;
  // Where transcripts matter, a list that lies among the audio is more likely what was meant.
  const std::vector<std::string> likely = likely_lists_in(folder);
  if (likely.empty() || context->options.transcripts == SourceOptions::Transcripts::kUnused) {
    if (auto files = open_audio_folder(folder, context)) return files;
  }
  refuse(
      "{}: this is not a Kaldi, LibriSpeech, Shar or tarred NeMo folder, nor one of audio files "
      "alone. Give {}.",
      folder.string(),
      likely.empty() ? "one of those, or the file that lists the utterances"
                     : "the list in it that you want, such as " + join(likely, ", "));
}

}  // namespace

std::vector<std::unique_ptr<Source>> recognise(const fs::path& path, const Shared& context) {
  std::vector<std::unique_ptr<Source>> sources;
  if (!is_folder(path)) {
    sources.push_back(open_file(path, context));
    return sources;
  }
  for (const fs::path& manifest : tarred_manifests_in(path)) {
    sources.push_back(open_nemo_manifest(manifest, context));
  }
  if (sources.empty()) sources.push_back(open_folder(path, context));
  return sources;
}

}  // namespace headroom::data
