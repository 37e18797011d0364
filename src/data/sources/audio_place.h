#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/source.h"

namespace headroom::data {

inline constexpr int64_t kMaxCommandOutputGiB = 8;

// Where the bytes of a recording come from.
struct AudioPlace {
  // A file that is needed to read the audio, with its path as the manifest gives it.
  fs::path needs;
  std::function<Audio(AudioReader&, AudioSpan)> read;  // It ignores the path in the AudioSpan.

  bool is_plain_file = false;
  std::optional<int> channel;  // Of a plain file, if `read` takes only that one.

  // Makes the entry read its span from here.
  void attach_to(Entry& entry) const;
  // The span as one of `needs`, if that is a plain audio file.
  std::optional<AudioSpan> as_plain(AudioSpan span) const;
};

// Rejects an empty path, a URL and a command.
void require_plain_path(const std::string& written);

AudioPlace in_file(const Source& source, const std::string& written);
// Audio that starts at byte `start` of a file. Without a `size`, it runs to the end of the file or,
// for WAV, to the end that its header states.
AudioPlace in_part_of_file(const Source& source, const std::string& written, int64_t start,
                           std::optional<int64_t> size);
// Audio in the bytes that `open` returns. `key` must identify those bytes uniquely, since it is a
// cache key.
AudioPlace in_bytes(fs::path needs, std::string key, std::function<io::ByteRange()> open);
// Audio from the standard output of a shell command. Refuses unless data.run_commands is set.
AudioPlace from_command(const Source& source, const std::string& command);

// One channel of a file or, if none is named, the average of all its `channels`.
struct ChannelInput {
  AudioPlace place;
  std::optional<int> channel;
  int channels = 1;
};
// The average of a recording whose channels lie in several files. The `channel` of an AudioSpan is
// ignored.
AudioPlace averaged(std::vector<ChannelInput> inputs);

// A byte range written as FILE:OFFSET:BYTES, which is how fairseq names a member of a zip file.
// file_part_in() returns nullopt for a path of any other form.
struct FilePart {
  std::string file;
  int64_t start, size;
};
std::optional<FilePart> file_part_in(const std::string& written);

// The file's name without its extension, and the offset if there is one.
std::string default_id(const AudioSpan& span);

}  // namespace headroom::data
