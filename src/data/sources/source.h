#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bad_input.h"
#include "data/audio/audio.h"
#include "data/sources/source_options.h"
#include "data/sources/stored_features.h"
#include "io/files.h"

namespace headroom::data {

class Source;
struct SourceContext;

// What a source says of one utterance. An EntryReader reads it, while the source lives.
struct Entry {
  const Source* source = nullptr;
  std::string file;  // Where it is listed. A source may have many such files.
  int64_t line = 0;
  std::string id, text;
  // With its path as written. For content that is no plain audio file, the path is that of a file
  // that it needs, and the duration is the stated one, or 0.
  AudioSpan audio;
  bool has_offset = false;          // Whether one is stated, be it 0.
  bool lacks_text = false;          // An empty transcript is not a missing one.
  std::optional<BadInput> problem;  // If set, only `file` and `line` mean anything.
  const char* remark = nullptr;     // For a warning; it completes "3 of the utterances ...".

  // At most one is set, for such content.
  std::function<Audio(AudioReader&)> make_audio;
  std::function<StoredFeatures()> load_features;
  // Beside features: the audio that they were made from, if the source names it. It may be gone.
  std::function<Audio(AudioReader&)> original_audio;

  // `audio`, with its path resolved.
  AudioSpan found_audio() const;
};

// A corpus in some toolkit's layout. Each format implements this, and open_sources() knows them.
class Source {
 public:
  using Visit = std::function<void(Entry)>;

  Source(fs::path path, std::shared_ptr<SourceContext> context)
      : path_(std::move(path)), context_(std::move(context)) {}
  virtual ~Source() = default;

  const fs::path& path() const { return path_; }
  SourceContext& context() const { return *context_; }

  // Streams the entries, bad ones too, without decoding their audio.
  void for_each(const Visit& visit) const;
  // Of what lists the entries; not of the audio.
  uint64_t checksum() const;
  // Whether it gives features that Kaldi made.
  virtual bool gives_kaldi_features() const { return false; }

  // Where a relative path is looked for, in order.
  virtual std::vector<fs::path> search_folders() const = 0;

  // The first place where the file exists; else the first place tried.
  fs::path find(const fs::path& written) const;
  bool can_find(const fs::path& written) const;

 protected:
  // As for_each(), but it has no regard for whether transcripts are needed.
  virtual void list(const Visit& visit) const = 0;
  // How to give an entry a transcript.
  virtual std::string transcript_advice() const { return "Add one."; }

  // The text files that list the entries.
  virtual std::vector<fs::path> listings() const { return {path_}; }

  // The entry that `describe` fills in, with its text normalised. A BadInput from it becomes the
  // entry's problem, and any other refusal is passed on with the entry's place.
  Entry described(const fs::path& file, int64_t line,
                  const std::function<void(Entry&)>& describe) const;

 private:
  bool needs_transcripts() const;

  fs::path path_;
  std::shared_ptr<SourceContext> context_;
  mutable std::optional<bool> has_transcripts_;
};

// A path that does not exist may be a comma-separated list, or hold a range such as {0..511}.
std::vector<std::unique_ptr<Source>> open_sources(const std::vector<fs::path>& paths,
                                                  const SourceOptions& options);

}  // namespace headroom::data
