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
  fs::path needs;  // A file without which they cannot be had, as written.
  std::function<Audio(AudioReader&, AudioSpan)> read;  // It ignores the span's path.

  // Makes the entry read its span from here.
  void attach_to(Entry& entry) const;
};

// Rejects an empty path, a URL and a command.
void require_plain_path(const std::string& written);

AudioPlace in_file(const Source& source, const std::string& written);
// Without a size, up to the file's end or, for WAV, the end that its header states.
AudioPlace in_part_of_file(const Source& source, const std::string& written, int64_t start,
                           std::optional<int64_t> size);
// `key` tells these bytes from all others.
AudioPlace in_bytes(fs::path needs, std::string key, std::function<io::ByteRange()> open);
// What a shell command prints. Refuses unless data.run_commands is set.
AudioPlace from_command(const Source& source, const std::string& command);

// One channel of a file or, if none is named, the average of all its `channels`.
struct ChannelInput {
  AudioPlace place;
  std::optional<int> channel;
  int channels = 1;
};
// A recording whose channels lie in several files. A span's own channel is ignored.
AudioPlace averaged(std::vector<ChannelInput> inputs);

// Nothing unless `written` is FILE:OFFSET:BYTES, as fairseq names a member of a zip file.
struct FilePart {
  std::string file;
  int64_t start, size;
};
std::optional<FilePart> file_part_in(const std::string& written);

// The file's name without its extension, and the offset if there is one.
std::string default_id(const AudioSpan& span);

}  // namespace headroom::data
