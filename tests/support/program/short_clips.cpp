// short_clips MANIFEST OUT: writes the corpus of the tests that start the program, as WAV files and
// clips.jsonl. The build runs it once, because decoding the clips takes longer than many a test.

#include <fstream>

#include "data/audio/audio.h"
#include "formats/json_file.h"
#include "tests/unit/data/dataset.h"

namespace headroom::test {
namespace {

void write_clips(const fs::path& manifest, const fs::path& out) {
  constexpr int kClips = 48;
  make_folder(out);
  std::ifstream lines(manifest);
  data::AudioReader reader;
  std::string listing;
  int count = 0;
  for (std::string line; count < kClips && std::getline(lines, line);) {
    const Json clip = Json::parse(line);
    if (clip["duration"] > 1.3 || clip["text"].get<std::string>().size() > 10) continue;
    const data::Audio audio =
        reader.read({manifest.parent_path() / clip["audio_filepath"].get<std::string>(),
                     clip["offset"], clip["duration"]});
    const std::string name = fmt::format("clip {}.wav", count++);
    data::write_audio(out / name, audio.samples, audio.sample_rate);
    listing +=
        to_text({{"id", clip["id"]}, {"audio_filepath", name}, {"text", clip["text"]}}) + "\n";
  }
  write_file(out / "clips.jsonl", listing);
}

}  // namespace
}  // namespace headroom::test

int main(int argc, char** argv) try {
  if (argc != 3) headroom::refuse("give a manifest and a folder.");
  headroom::test::write_clips(argv[1], argv[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
