#include "data/sources/audio_place.h"

#include "base/process.h"
#include "base/text.h"
#include "base/unicode.h"
#include "data/audio/channels.h"
#include "data/audio/containers.h"
#include "data/sources/paths.h"
#include "data/sources/source_context.h"
#include "io/temp_folder.h"

namespace headroom::data {
namespace {

// The command's standard output goes to a file, so that decoders can seek in it, and its standard
// error is captured. Without pipefail, a decoder that fails halfway along a pipeline would go
// unnoticed.
constexpr const char* kScript =
    R"(exec 2>&1 >"$1"; ulimit -f "$2"; ulimit -c 0; set -o pipefail; line=$3; set --; eval "$line")";

io::ByteRange output_of(const std::string& command) {
  constexpr int kNotFound = 127, kBrokenPipe = 128 + 13;
  constexpr size_t kShownBytes = 300;
  const TempFolder folder;
  const fs::path file = folder / "output";
  const ProgramResult result = run_program(
      {"bash", "-c", kScript, "bash", file, std::to_string(kMaxCommandOutputGiB << 20), command});
  const std::string name = fmt::format("the output of `{:.300}`", command);
  const std::string said = normalize_text(
      result.output.substr(result.output.size() - std::min(result.output.size(), kShownBytes)));
  if (result.status == kNotFound) {
    refuse("cannot run `{:.300}` ({}). Install the program, or put it on PATH.", command, said);
  }
  const io::ByteRange output(file, "failed command");
  if (output.size() >= kMaxCommandOutputGiB * kGiB) {
    reject("audio too long", "{} may have {} GiB, and goes beyond. Split the recording.", name,
           kMaxCommandOutputGiB);
  }
  // SIGPIPE is not a failure: it occurs when a pipeline's last program needs only the start of the
  // audio.
  if (result.status != 0 && result.status != kBrokenPipe) {
    reject("failed command", "`{:.300}` ended with status {} ({}). Try it in {}.", command,
           result.status, said.empty() ? "no message" : said, fs::current_path().string());
  }
  return output.part(0, output.size(), name);
}

Audio read_average(const std::vector<ChannelInput>& inputs, AudioReader& reader, AudioSpan span) {
  Audio mean, loudest;
  std::vector<double> energies;
  int channels = 0;
  for (const ChannelInput& input : inputs) {
    span.channel = input.channel;
    Audio audio = input.place.read(reader, span);
    if (inputs.size() == 1) return audio;
    if (channels == 0) mean = {.sample_rate = audio.sample_rate, .averaged = true};
    mean.ended_early |= audio.ended_early;
    audio.samples = resample(std::move(audio.samples), audio.sample_rate, mean.sample_rate);
    audio.sample_rate = mean.sample_rate;
    mean.samples.resize(std::max(mean.samples.size(), audio.samples.size()));
    for (size_t n = 0; n < audio.samples.size(); ++n)
      mean.samples[n] += static_cast<float>(input.channels) * audio.samples[n];
    channels += input.channels;
    energies.push_back(energy_of(audio.samples));
    if (energies.back() == std::ranges::max(energies)) loudest = std::move(audio);
  }
  for (float& sample : mean.samples) sample /= static_cast<float>(channels);
  if (!channels_cancel(energy_of(mean.samples), energies)) return mean;
  loudest.repair = kChannelsCancel;
  return loudest;
}

// Removes `:NUMBER` from the text's end.
std::optional<int64_t> take_last_number(std::string& text) {
  const size_t colon = std::min(text.rfind(':'), text.size());
  const auto number = number_in(text.substr(colon), ":", "");
  if (number) text.resize(colon);
  return number;
}

}  // namespace

std::optional<AudioSpan> AudioPlace::as_plain(AudioSpan span) const {
  if (!is_plain_file) return std::nullopt;
  span.path = needs;
  if (channel) span.channel = channel;
  return span;
}

void AudioPlace::attach_to(Entry& entry) const {
  entry.plain_audio = as_plain(entry.audio);
  entry.audio.path = needs;
  entry.make_audio = [read = read, span = entry.audio](AudioReader& reader) {
    return read(reader, span);
  };
}

void require_plain_path(const std::string& written) {
  if (trim(written).empty()) reject("bad field", "there is no path. Give the audio file's.");
  if (written.find('\0') != std::string::npos) {
    reject("bad field", "the path holds a zero byte. Correct it.");
  }
  if (written.find("://") != std::string::npos || trim(written).ends_with('|')) {
    reject("URL or command", "`{:.200}` is a URL or a command. Save what it gives as a file.",
           written);
  }
}

AudioPlace in_file(const Source& source, const std::string& written) {
  require_plain_path(written);
  return {written,
          [&source, written](AudioReader& reader, AudioSpan span) {
            span.path = source.find(written);
            return reader.read(span);
          },
          true};
}

AudioPlace in_part_of_file(const Source& source, const std::string& written, int64_t start,
                           std::optional<int64_t> size) {
  require_plain_path(written);
  const std::string key = fmt::format("{}\n{}:{}", source.path().string(), written, start);
  return in_bytes(written, key, [&source, written, start, size] {
    const io::ByteRange file(source.find(written), kMissingAudio);
    if (start >= file.size() || size.value_or(0) > file.size() - start) {
      reject("corrupt audio",
             "{} is truncated: it ends before the audio at byte {}. Copy it again.", file.name(),
             start);
    }
    // In an ark, the next recording follows, and must not pass for more samples of this one.
    const std::optional<WavData> data = size ? std::nullopt : find_wav_data(file.from(start));
    const int64_t rest =
        data && data->bytes ? data->start + std::min(*data->bytes, file.size()) : file.size();
    return file.part(start, size.value_or(rest), fmt::format("{}:{}", file.name(), start));
  });
}

AudioPlace in_bytes(fs::path needs, std::string key, std::function<io::ByteRange()> open) {
  return {std::move(needs),
          [key = std::move(key), open = std::move(open)](AudioReader& reader, AudioSpan span) {
            span.path = key;
            return reader.read(span, open);
          }};
}

AudioPlace from_command(const Source& source, const std::string& command) {
  SourceContext& context = source.context();
  if (!context.options.run_commands) {
    refuse(
        "the audio comes from the shell command `{:.300}`. If you trust every command in this "
        "data, allow them with data.run_commands=true.",
        command);
  }
  return in_bytes(fs::absolute(source.path()), command + " |", [&context, command] {
    return *context.command_outputs.get(command, [&] { return output_of(command); });
  });
}

AudioPlace averaged(std::vector<ChannelInput> inputs) {
  const ChannelInput first = inputs.front();
  const bool is_plain = inputs.size() == 1 && first.place.is_plain_file;
  return {first.place.needs,
          [inputs = std::move(inputs)](AudioReader& reader, AudioSpan span) {
            return read_average(inputs, reader, std::move(span));
          },
          is_plain, first.channel};
}

std::optional<FilePart> file_part_in(const std::string& written) {
  std::string file = written;
  const auto size = take_last_number(file);
  const auto start = take_last_number(file);
  if (!size || !start) return std::nullopt;
  return FilePart{file, *start, *size};
}

std::string default_id(const AudioSpan& span) {
  std::string stem = span.path.stem().string();
  stem.erase(0, stem.rfind('\\') + 1);
  if (span.samples && span.samples->first > 0)
    return fmt::format("{}@{}", stem, span.samples->first);
  return span.offset > 0 ? fmt::format("{}@{}", stem, span.offset) : stem;
}

}  // namespace headroom::data
