#include "data/audio/audio_decoder.h"

#include "base/bad_input.h"
#include "base/text.h"
#include "data/audio/chained_decoder.h"
#include "data/audio/containers.h"
#include "data/audio/ffmpeg.h"
#include "data/audio/mp3_decoder.h"
#include "data/audio/sndfile_decoder.h"
#include "data/audio/vorbis_decoder.h"

namespace headroom::data {
namespace {

// Taggers put an ID3 tag before FLAC as well as before MP3.
int64_t id3_tag_bytes(std::string_view head) {
  constexpr int kHeaderBytes = 10;
  if (!head.starts_with("ID3") || head.size() < kHeaderBytes) return 0;
  int64_t bytes = 0;
  for (const char digit : head.substr(6, 4)) bytes = bytes * 128 + (digit & 127);
  const bool has_footer = (head[5] & 0x10) != 0;
  return bytes + (has_footer ? 2 : 1) * kHeaderBytes;
}

}  // namespace

std::unique_ptr<AudioDecoder> open_decoder(const io::ByteRange& file) {
  if (file.size() == 0) reject("empty audio", "{} is empty. Copy it again.", file.name());
  constexpr int kMostTags = 16;
  int64_t tag = 0;
  for (int tags = 0; tags < kMostTags; ++tags) {
    const int64_t next = id3_tag_bytes(file.read(tag, 10));
    if (next == 0) break;
    tag += next;
  }
  const io::ByteRange bytes = file.from(tag);
  const std::string head = bytes.read(0, 8);
  if (const auto format = ffmpeg_format_of(head))
    return open_with_sndfile(decoded_by_ffmpeg(bytes, *format));
  // An MP3 stream has no signature, and may begin with padding, with more tags or in mid-frame.
  const bool has_signature = head.starts_with("RIFF") || head.starts_with("fLaC") ||
                             head.starts_with("OggS") || head.starts_with("NIST") ||
                             head.starts_with("RF64") || head.starts_with("FORM") ||
                             head.starts_with("caff");
  const std::string name = ascii_lower(file.name());
  const bool may_be_mp3 = tag > 0 || name.ends_with(".mp3");
  // AAC can begin in mid-frame too. Test for it first, or mpg123 would decode it as noise.
  if (!has_signature && (may_be_mp3 || name.ends_with(".aac") || head.starts_with('\0'))) {
    if (const auto start = first_aac_frame(bytes))
      return open_with_sndfile(decoded_by_ffmpeg(bytes.from(*start), {"AAC", "aac"}));
  }
  if (starts_mp3_frame(head) || (may_be_mp3 && !has_signature)) return open_mp3(bytes);
  if (!head.starts_with("OggS")) return open_with_sndfile(bytes);
  if (is_vorbis(bytes)) return open_vorbis(bytes);
  std::vector<io::ByteRange> links = ogg_links(bytes);
  return links.size() > 1 ? open_chained(std::move(links)) : open_with_sndfile(bytes);
}

}  // namespace headroom::data
