#include "data/audio/containers.h"

#include <algorithm>

#include "base/bad_input.h"
#include "base/memo.h"
#include "base/text.h"
#include "base/units.h"
#include "io/cursor.h"

namespace headroom::data {
namespace {

// A placeholder length is 0, or close to the largest signed or unsigned 32-bit number. sox rounds
// its placeholder down to a whole block.
bool is_dummy_length(uint32_t bytes) {
  return bytes == 0 || (bytes >= 0x7FFF0000 && bytes <= 0x80000000) || bytes >= 0xFFFF0000;
}

std::string sphere_header(const io::ByteRange& file) {
  return file.read(0, 7) == "NIST_1A" ? file.read(0, 1024) : "";
}

int64_t stated_sphere_frames(const io::ByteRange& file) {
  constexpr std::string_view kField = "\nsample_count -i";
  const std::string header = sphere_header(file);
  const size_t at = header.find(kField);
  if (at == std::string::npos) return 0;
  return leading_integer(trim(std::string_view(header).substr(at + kField.size())));
}

constexpr size_t kOggHeaderBytes = 27, kMostOggSegments = 255;

// What an Ogg page's header says. `text` begins with the page.
struct OggPage {
  explicit OggPage(std::string_view text) {
    constexpr size_t kFlagsAt = 5, kSegmentsAt = 26;
    constexpr int kFirstPageFlag = 2, kLastPageFlag = 4;
    const int flags = io::number_at<uint8_t>(text, kFlagsAt);
    is_first = (flags & kFirstPageFlag) != 0;
    is_last = (flags & kLastPageFlag) != 0;
    const size_t segments = io::number_at<uint8_t>(text, kSegmentsAt);
    bytes = kOggHeaderBytes + segments;
    for (size_t i = 0; i < segments; ++i)
      bytes += io::number_at<uint8_t>(text, kOggHeaderBytes + i);
  }

  size_t bytes;
  bool is_first, is_last;  // Whether the page begins or ends its stream.
};

// Recorders often fail to flag their last page, so a file that ends with a complete page does not
// count as truncated.
bool ends_within_ogg_page(const io::ByteRange& file) {
  constexpr int64_t kLargestPage = 1 << 16;
  if (file.read(0, 4) != "OggS") return false;
  const std::string tail =
      file.read(std::max<int64_t>(file.size() - kLargestPage, 0), kLargestPage);
  const size_t start = tail.rfind(std::string_view("OggS\0", 5));
  if (start == std::string::npos) return false;
  const std::string_view rest = std::string_view(tail).substr(start);
  const OggPage page(rest);
  return page.bytes > rest.size() || (page.bytes < rest.size() && !page.is_last);
}

struct Link {
  int64_t start = 0, end = 0;
};

// A link starts with the first pages of all its streams. A tag after a link's last page is left out
// of the link.
std::vector<Link> find_links(const io::ByteRange& file) {
  std::vector<Link> links{{0, file.size()}};
  io::Cursor cursor(file);
  std::string block;
  bool among_first_pages = true;
  for (int64_t at = 0; cursor.seek(at, SEEK_SET) >= 0;) {
    block.resize(kOggHeaderBytes + kMostOggSegments);
    block.resize(cursor.read(block.data(), std::ssize(block)));
    if (block.size() < kOggHeaderBytes) break;
    if (!block.starts_with("OggS")) {
      // A tag may lie between two links. The last bytes of this block may begin the next page.
      at += static_cast<int64_t>(std::min(block.find("OggS"), block.size() - 3));
      continue;
    }
    const OggPage page(block);
    if (page.is_first && !among_first_pages) {
      links.back().end = std::min(links.back().end, at);
      links.push_back({.start = at});
    }
    among_first_pages = page.is_first;
    at += static_cast<int64_t>(page.bytes);
    links.back().end = page.is_last ? std::min(at, file.size()) : file.size();
  }
  return links;
}

}  // namespace

std::optional<WavData> find_wav_data(const io::ByteRange& file) {
  constexpr int kMostChunks = 256;
  const std::string head = file.read(0, 36);
  const bool is_rf64 = head.starts_with("RF64");
  if (!head.starts_with("RIFF") && !is_rf64) return std::nullopt;
  int64_t at = 12;
  for (int chunk = 0; chunk < kMostChunks && at < file.size(); ++chunk) {
    const std::string header = file.read(at, 8);
    const auto bytes = io::number_at<uint32_t>(header, 4);
    at += 8;
    if (header.starts_with("data")) {
      if (is_rf64) return WavData{at, std::max<int64_t>(io::number_at<int64_t>(head, 28), 0)};
      return is_dummy_length(bytes) ? WavData{at} : WavData{at, bytes};
    }
    at += int64_t{bytes} + bytes % 2;
  }
  return std::nullopt;
}

bool starts_metadata(std::string_view head, int64_t room) {
  if (head.starts_with("ID3") || head.starts_with("TAG") || head == "APETAGEX") return true;
  const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
  return std::ranges::all_of(head.substr(0, 4), is_printable) &&
         io::number_at<uint32_t>(head, 4) <= room;
}

bool has_unstated_samples(const io::ByteRange& file, const WavData& data) {
  constexpr int64_t kPadding = 128, kLookedAt = 1 << 16;
  if (!data.bytes || *data.bytes > file.size() - data.start - kPadding) return false;
  const io::ByteRange rest = file.from(data.start + *data.bytes);
  // A chunk of odd length should have a byte after it, which some programs leave out.
  const io::ByteRange padded = rest.from(*data.bytes % 2);
  if (padded.read(0, 4) == "RIFF") {
    reject("corrupt audio",
           "{} is several WAV files end to end. Join them with sox or ffmpeg instead.",
           file.name());
  }
  // Other programs pad to a multiple of 4 or 8 bytes.
  const auto zeros =
      static_cast<int64_t>(std::min<size_t>(rest.read(0, 8).find_first_not_of('\0'), 8));
  for (const io::ByteRange& tail : {rest.from(zeros), padded}) {
    if (starts_metadata(tail.read(0, 8), tail.size())) return false;
  }
  return rest.size() > kLookedAt || rest.contents().find_first_not_of('\0') != std::string::npos;
}

void reject_if_another_flac_follows(const io::ByteRange& file, int64_t position) {
  constexpr int64_t kReadAhead = 1 << 14;  // libFLAC reads ahead by half of this.
  const std::string near = file.read(std::max<int64_t>(position - kReadAhead, 1), 2 * kReadAhead);
  // The signature, and the header of a first block of 34 bytes, which may be the only one.
  for (const char* start : {"fLaC\0\0\0\x22", "fLaC\x80\0\0\x22"}) {
    if (near.find(std::string_view(start, 8)) == std::string::npos) continue;
    reject("corrupt audio",
           "{} is several FLAC files end to end. Join them with sox or ffmpeg instead.",
           file.name());
  }
}

std::vector<io::ByteRange> ogg_links(const io::ByteRange& file) {
  // Cache the scan of a long file, because any thread may open it again for another span.
  static Memo<std::vector<Link>> known(16, 1 << 14);
  const std::vector<Link> found =
      file.size() < kMiB ? find_links(file)
                         : *known.get(file.identity(), [&] { return find_links(file); });
  std::vector<io::ByteRange> links;
  links.reserve(found.size());
  for (const auto [start, end] : found) links.push_back(file.part(start, end - start, file.name()));
  return links;
}

bool is_cut_short(const io::ByteRange& file, int64_t frames) {
  constexpr int64_t kMiscountedHeader = 128;  // Some programs state the size of the whole file.
  if (const auto data = find_wav_data(file)) {
    return data->bytes.value_or(0) > file.size() - data->start + kMiscountedHeader;
  }
  return stated_sphere_frames(file) > frames || ends_within_ogg_page(file);
}

bool is_shorten(const io::ByteRange& file) {
  return sphere_header(file).find("embedded-shorten") != std::string::npos;
}

}  // namespace headroom::data
