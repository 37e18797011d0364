#include "data/audio/ffmpeg.h"

#include "base/bad_input.h"
#include "base/memo.h"
#include "base/process.h"
#include "base/units.h"
#include "io/retry.h"
#include "io/temp_folder.h"
#include "io/writer.h"

namespace headroom::data {
namespace {

constexpr int64_t kMostDecodedBytes = 16 * kGiB;

// ffmpeg gets a copy under a plain name, since the bytes may be a member of an archive.
void copy_to_file(const io::ByteRange& bytes, const fs::path& path) {
  io::until_written(path, [&] {
    io::Writer copy(path);
    for (int64_t at = 0; at < bytes.size(); at += kMiB) copy.append(bytes.read(at, kMiB));
    copy.close();
  });
}

// The format is given so that ffmpeg never reads the file as a playlist, which could make it open
// other files.
ProgramResult run_ffmpeg(const fs::path& input, FfmpegFormat format,
                         const std::vector<std::string>& output) {
  std::vector<std::string> words = {"ffmpeg",  "-nostdin", "-v", "error",
                                    "-xerror", "-threads", "1"};
  words.insert(words.end(), {"-protocol_whitelist", "file", "-f", format.demuxer});
  words.insert(words.end(), {"-i", "file:" + input.string(), "-map", "0:a:0"});
  words.insert(words.end(), output.begin(), output.end());
  return run_with_messages(words);
}

io::ByteRange decode_with_ffmpeg(const io::ByteRange& file, FfmpegFormat format) {
  constexpr int kNotFound = 127, kKilled = 128 + 9;
  const TempFolder folder;
  const fs::path input = folder / "input", wav = folder / "decoded.wav";
  copy_to_file(file, input);
  const auto [status, messages] =
      run_ffmpeg(input, format,
                 {"-map_metadata", "-1", "-c:a", "pcm_f32le", "-rf64", "auto", "-fs",
                  std::to_string(kMostDecodedBytes), "file:" + wav.string()});
  if (status == kNotFound) {
    reject(
        "unsupported audio",
        "{} is {}, which needs the ffmpeg program. Put that on PATH, or convert the file to FLAC.",
        file.name(), format.name);
  }
  if (status != 0) {
    // Decoding again with no output tells a corrupt file from a full disk.
    const int without_output = run_ffmpeg(input, format, {"-f", "null", "-"}).status;
    if (without_output == 0 || without_output == kKilled) {
      throw IoError(
          ExitStatus::kFault,
          fmt::format(
              "ffmpeg could not write the samples of {} to {}. Make room there, or set TMPDIR.",
              file.name(), folder.path().parent_path().string()));
    }
    reject("corrupt audio",
           "ffmpeg cannot decode {} as {}. Run `ffmpeg -i` on it for the cause, and copy it again.",
           file.name(), format.name);
  }
  // For a truncated WebM file, ffmpeg prints this message but still exits with status 0.
  if (messages.find("File ended prematurely") != std::string::npos)
    reject("corrupt audio", "{} is truncated. Copy it again.", file.name());
  const io::ByteRange decoded(wav, "corrupt audio");
  if (decoded.size() >= kMostDecodedBytes) {
    reject("audio too long", "{} decodes to more than {}. Split the recording.", file.name(),
           format_bytes(kMostDecodedBytes));
  }
  return decoded.part(0, decoded.size(), file.name());
}

// An AAC frame starts with twelve sync bits, and has the layer number 0, which MP3 never uses.
bool starts_aac_frame(std::string_view bytes) {
  return bytes.size() >= 2 && bytes[0] == '\xFF' && (bytes[1] & 0xF6) == 0xF0;
}

}  // namespace

std::optional<int64_t> first_aac_frame(const io::ByteRange& file) {
  constexpr size_t kHeaderBytes = 7, kFramesInARow = 3;
  const std::string head = file.read(0, 1 << 14);
  for (size_t start = 0; start < head.size(); ++start) {
    size_t frames = 0;
    for (size_t at = start; at + kHeaderBytes <= head.size() && frames < kFramesInARow; ++frames) {
      const std::string_view header = std::string_view(head).substr(at, kHeaderBytes);
      const auto byte = [&](int index) { return size_t{static_cast<uint8_t>(header[index])}; };
      const size_t length = (byte(3) & 3) << 11 | byte(4) << 3 | byte(5) >> 5;
      // A stream keeps its profile and its rate, which are in the third byte.
      if (!starts_aac_frame(header) || header[2] != head[start + 2] || length < kHeaderBytes) break;
      at += length;
    }
    if (frames == kFramesInARow) return start;
  }
  return std::nullopt;
}

std::optional<FfmpegFormat> ffmpeg_format_of(std::string_view head) {
  if (starts_aac_frame(head) || head.starts_with("ADIF")) return {{"AAC", "aac"}};
  if (head.size() == 8 && head.ends_with("ftyp")) return {{"MP4 or M4A", "mov"}};
  if (head.starts_with("\x1A\x45\xDF\xA3")) return {{"WebM or Matroska", "matroska"}};
  if (head.starts_with("\x30\x26\xB2\x75")) return {{"WMA", "asf"}};
  if (head.starts_with("#!AMR")) return {{"AMR", "amr"}};
  return std::nullopt;
}

io::ByteRange decoded_by_ffmpeg(const io::ByteRange& file, FfmpegFormat format) {
  // Cache the result, because any thread may open the file again for another span. The cache is
  // small, because each entry holds a file open.
  static Memo<io::ByteRange> decoded(4, 64);
  return *decoded.get(file.identity(), [&] { return decode_with_ffmpeg(file, format); });
}

}  // namespace headroom::data
