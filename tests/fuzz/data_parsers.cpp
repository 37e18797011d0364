#include <algorithm>
#include <cmath>

#include "base/unicode.h"
#include "data/sources/entry_reader.h"
#include "data/sources/paths.h"
#include "data/sources/recognition.h"
#include "data/sources/source_context.h"
#include "tests/fuzz/parsers.h"

namespace headroom::test {
namespace {

using namespace data;

constexpr double kLongestRead = 30;  // In seconds. Longer ones are legal, and only slow.

const std::vector<std::pair<std::string, std::string_view>> kFiles = {
    {"nemo.json", R"({"audio_filepath": "tone.wav", "text": "é\u00e9", "duration": 0.1, "id": 7}
{"audio_filename": "audio/both.wav", "offset": "0.01", "channel": 1, "_skipme": 0, "wer": NaN}
{"audio_filepath": "tone.wav", "text_filepath": "fairseq.ltr"}
{"key": "k", "wav": "tone.wav", "start_ms": 50, "end_ms": 250, "txt": "x"})"},
    {"keyed.json",
     R"({"u": {"wav": {"file": "{data_root}/tone.wav", "start": 80, "stop": 800}, "wrd": "x"},
"v": {"wav": "tone.wav", "wrd": ""}})"},
    {"array.json", "[\r\n {\"audio_filepath\": \"tone.wav\",\r\n\"text\": \"]\\\"\"} ]"},
    {"indented.json", "{\n  \"audio_filepath\": \"tone.wav\"\n}\n"},
    {"tarred/tarred_audio_manifest.json", R"({"audio_filepath": "a.0-sub1.flac", "shard_id": 0}
{"audio_filepath": "a.480.flac"}
{"audio_filepath": "tone.wav"})"},
    {"table.csv",
     "\uFEFFClips\n\nFile name;Start "
     "(s);End;Text;Channel\r\ntone.wav;0,05;0,25;\"a;\n\"\"b\"\"\";0\n;;;\n"},
    {"voice.tsv",
     "client_id\tpath\tsentence\tduration[ms]\n1\ttone\t\"a\t1,300.5\n2\ttone."
     "wav\t\"\"\"b\"\"\"\t\n"},
    {"fairseq.tsv", "audio\na.flac\t4480\n../tarred/audio_0.tar:512:400\t400\n"},
    {"fairseq.ltr", "H I | Y O U |\n\n"},
    {"kaldi/wav.scp", "a audio/a.flac\nb audio/both.wav:0\n"},
    {"kaldi/segments", "u1 a 0.1 0.25\nu2 b 0 -1 1\n"},
    {"kaldi/text", "u2\nu1 HI YOU\n"},
    {"ark/feats.scp", "u1 ark/one.ark:8[0:9,1:2]\nu2 ark/one.ark:9\nu3 ark/one.ark:10\n"},
    {"ark/utt2dur", "u1 0.1\n"},
    {"audio/1-2.trans.txt", "a HI YOU\nleft\n"},
    {"sound.json", R"({"audio_filepath": "sound"}
{"audio_filepath": "sound", "offset": 0.03, "duration": 0.02})"},
    {"pattern", "nemo.json,audio__OP_08..11_CL_.{1..2}"}};

void check(const Content& content) {
  if (const auto* features = std::get_if<StoredFeatures>(&content)) {
    require(features->width > 0 && !features->values.empty() &&
                features->values.size() % features->width == 0,
            "features are whole frames");
    return;
  }
  const auto& audio = std::get<Audio>(content);
  require(audio.sample_rate >= kMinSampleRate && audio.sample_rate <= kMaxSampleRate,
          "a sane rate");
  const auto is_finite = [](float sample) { return std::isfinite(sample); };
  require(
      !audio.samples.empty() && std::all_of(audio.samples.begin(), audio.samples.end(), is_finite),
      "audio has samples, all finite");
}

int read_entries(const Source& source, const fs::path& bench) {
  int read = 0;
  EntryReader reader;
  source.checksum();
  source.for_each([&](const Entry& entry) {
    require(entry.line > 0 && !entry.file.empty(), "every entry has a place");
    if (entry.problem) return;
    require(is_utf8(entry.text) && entry.text == normalize_text(entry.text), "normalised text");
    require(entry.audio.offset >= 0 && entry.audio.duration >= 0, "times of 0 or more");
    const bool is_ours =
        entry.found_audio().path.lexically_normal().native().starts_with(bench.native());
    if (!is_ours || entry.audio.duration > kLongestRead) return;
    try {
      check(reader.read(entry));
      ++read;
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): a right outcome.
    }
  });
  return read;
}

auto source(const char* name) {
  return [name](const Workbench& bench) {
    int read = 0;
    const auto context = std::make_shared<SourceContext>(SourceOptions{});
    for (const auto& each : recognise(bench.folder() / name, context))
      read += read_entries(*each, bench.folder());
    return read;
  };
}

int expand_pattern(const Workbench& bench) {
  const std::string pattern = bench.contents("pattern");
  // Long ranges are legal too, and only slow.
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (std::count_if(pattern.begin(), pattern.end(), is_digit) > 7) return 0;
  return static_cast<int>(expand_list(bench.folder().string() + "/" + pattern).size());
}

}  // namespace

std::vector<Parser> data_parsers() {
  return {
      {"nemo",
       source("nemo.json"),
       "nemo.json",
       {"array.json", "indented.json", "keyed.json", "utf16.json"}},
      {"table", source("table.csv"), "table.csv", {"voice.tsv"}},
      {"fairseq", source("fairseq.tsv"), "fairseq.tsv"},
      {"letters", source("fairseq.tsv"), "fairseq.ltr"},
      {"librispeech", source("audio"), "audio/1-2.trans.txt"},
      {"wav_scp", source("kaldi"), "kaldi/wav.scp"},
      {"segments", source("kaldi"), "kaldi/segments"},
      {"feats_scp", source("ark"), "ark/feats.scp"},
      {"cuts",
       source("audio-mixes.jsonl"),
       "audio-mixes.jsonl",
       {"audio-cuts.jsonl.gz", "audio-channels.jsonl", "audio-transforms.jsonl",
        "features-mixes.jsonl", "features-lilcom_chunky.jsonl", "features-kaldiio.jsonl",
        "features-numpy_hdf5.jsonl", "features-chunked_lilcom_hdf5.jsonl"}},
      {"archive", source("tarred"), "tarred/audio_0.tar", {"tones.zip"}},
      {"lilcom_and_npy", source("matrix.jsonl"), "feats/matrix", {"expected/features-shar.npy"}},
      {"ark",
       source("ark"),
       "ark/one.ark",
       {"features-kaldi/byte.ark", "features-kaldi/column.ark", "features-kaldi/double.ark",
        "features-kaldi/short.ark", "features-kaldi/text.ark"}},
      {"audio",
       source("sound.json"),
       "sound",
       {"tone.sph", "ulaw.sph", "tone.ogg", "tone.opus", "tone.mp3", "no-length.mp3", "piped.wav",
        "piped.flac", "audio/a.flac"}},
      {"pattern", expand_pattern, "pattern"}};
}

void Workbench::add_data_files(const fs::path& repository) const {
  for (const char* part : {"lhotse", "audio"}) {
    fs::copy(repository / "tests/unit/sources/samples" / part, folder_.path(),
             fs::copy_options::recursive);
  }
  for (const auto& [name, text] : kFiles) write(name, text);
  write("sound", contents("tone.wav"));
  write("ark/one.ark", contents("features-kaldi/float.ark"));
  write("tarred/audio_0.tar", contents("audio-shar/recording.000000.tar"));
  const fs::path lilcom = contents_of_folder(folder_ / "feats/lilcom_files").at(0);
  fs::copy(contents_of_folder(lilcom).at(0), folder_ / "feats/matrix");
  write("matrix.jsonl",
        R"({"id": 1, "start": 0, "duration": 0.1, "supervisions": [], "type": "Cut", "features": )"
        R"({"type": "fbank", "num_features": 4, "frame_shift": 0.01, "sampling_rate": 8000, )"
        R"("start": 0, "duration": 1, "storage_type": "lilcom_files", "storage_path": "feats", )"
        R"("storage_key": "matrix"}})");
  std::string utf16 = "\xFF\xFE";
  for (const char letter : contents("indented.json")) utf16 += {letter, '\0'};
  write("utf16.json", utf16);
}

}  // namespace headroom::test
