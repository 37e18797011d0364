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

// A source's description of one utterance. An EntryReader reads its content, for which the source
// must still exist.
struct Entry {
  const Source* source = nullptr;
  std::string file;  // The file that lists the entry. A source may have many such files.
  int64_t line = 0;
  std::string id, text;
  std::string language;  // As the source spells it; empty if it gives none.
  // The path is as the source spells it. If the content is not a plain audio file, the path names a
  // file that the content needs, and the duration is the stated one, or 0.
  AudioSpan audio;
  bool has_offset = false;          // Whether the source states an offset, even an offset of 0.
  bool lacks_text = false;          // There is no transcript, as opposed to an empty one.
  std::optional<BadInput> problem;  // If set, only `file` and `line` mean anything.
  const char* remark = nullptr;     // For a warning; it completes "3 of the utterances ...".

  // If the content is not a plain audio file, one of these two produces it.
  std::function<Audio(AudioReader&)> make_audio;
  std::function<StoredFeatures()> load_features;
  // For an entry with features, reads the audio that they were computed from, if the source names
  // it. That audio may no longer exist.
  std::function<Audio(AudioReader&)> original_audio;

  // For an entry with `make_audio` whose audio is a span of a plain file all the same.
  std::optional<AudioSpan> plain_audio;
  // The source's own fields as a JSON object, if it has any and SourceOptions asks for them.
  std::string record;

  // `audio`, with its path resolved.
  AudioSpan found_audio() const;
  // The span, with its path resolved, unless the audio is not simply a part of an audio file.
  std::optional<AudioSpan> in_own_file() const;
  bool is_in_own_file() const { return plain_audio || (!make_audio && !load_features); }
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
  // A checksum of the files that list the entries. It does not cover the audio.
  uint64_t checksum() const;
  // Whether it gives features that Kaldi made.
  virtual bool gives_kaldi_features() const { return false; }

  // Where a relative path is looked for, in order.
  virtual std::vector<fs::path> search_folders() const = 0;

  // Resolves a path from the manifest to the first candidate that exists, or to the first candidate
  // if none does.
  fs::path find(const fs::path& written) const;
  bool can_find(const fs::path& written) const;

 protected:
  // Like for_each(), but does not mark entries without a transcript as bad.
  virtual void list(const Visit& visit) const = 0;
  // Advice for error messages on how to add a transcript in this format.
  virtual std::string transcript_advice() const { return "Add one."; }

  // The text files that list the entries.
  virtual std::vector<fs::path> listings() const { return {path_}; }
  // For a source whose entries are listed by the file system.
  virtual uint64_t checksum_of_names() const { return 0; }

  // Returns the entry that `describe` fills in, with its text normalised. A BadInput from
  // `describe` becomes the entry's problem. Any other Error is rethrown with the entry's file and
  // line.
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
