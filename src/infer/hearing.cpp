#include "infer/hearing.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "base/units.h"

namespace headroom::infer {

void Hearing::queue(const std::shared_ptr<Hearing>& hearing, data::Utterance utterance,
                    double start, DecodeQueue& queue) {
  auto take = [hearing, name = utterance.id, start, end = start + utterance.seconds](
                  const Transcript& transcript) { hearing->hear(transcript, name, start, end); };
  queue.add(std::move(utterance), std::move(take));
}

void Hearing::queue(const std::shared_ptr<Hearing>& hearing, const data::Utterance& like,
                    WindowReader& reader, DecodeQueue& queue) {
  const data::FrontEnd& front_end = hearing->inference_.front_end;
  constexpr double kSecondsBetweenLines = 30;
  Stopwatch since_line;
  for (Window window{}; !window.is_last;) {
    if (since_line.seconds() > kSecondsBetweenLines) {
      log::info("{}: {} of it are done", printable(like.id), format_duration(hearing->seconds));
      since_line = {};
    }
    try {
      window = reader.next();
    } catch (const BadInput& error) {
      return queue.then([hearing, error] { hearing->problem = error; });
    }
    data::Utterance utterance = like;
    utterance.frames = static_cast<int>(front_end.config().frames(std::ssize(window.samples)));
    if (utterance.frames == 0) continue;
    utterance.features = front_end(window.samples);
    utterance.seconds = window.end - window.start;
    Hearing::queue(hearing, std::move(utterance), window.start, queue);
  }
}

void Hearing::hear(const Transcript& transcript, const std::string& name, double start,
                   double end) {
  if (!transcript.decoded) {
    is_finite &= transcript.finite;
    problem.emplace(
        kUndecoded,
        transcript.finite
            ? fmt::format("{}: {:.1f} s of it do not fit in memory at once. Lower "
                          "decode.window_seconds or decode.beam.",
                          name, end - start)
            : fmt::format(
                  "{}: from {:.1f} s on, the model's values are not finite. See the warning above.",
                  name, start));
    return;
  }
  const data::FrontEndConfig& config = inference_.saved.front_end;
  const double frame_seconds = static_cast<double>(config.hop) / config.sample_rate;
  if (language.empty()) language = transcript.language;
  stitcher_.add(letters_of(*inference_.saved.tokenizer, transcript.labels, start, frame_seconds),
                start, end);
  frames.seconds_each = frame_seconds * inference_.saved.config.subsampling_factor();
  if (!transcript.best_tokens.empty()) add_frames(transcript.best_tokens, start);
  seconds = end;
}

// Two windows meet in the middle of their overlap, where both have context.
void Hearing::add_frames(const std::vector<nn::RankedToken>& tokens, double start) {
  frames.listed = 1 + inference_.options.best_labels;
  const double middle = (start + seconds) / 2;
  frames.times.erase(std::ranges::lower_bound(frames.times, middle), frames.times.end());
  frames.tokens.resize(frames.size() * frames.listed);
  const double first = frames.times.empty() ? 0 : frames.times.back() + frames.seconds_each / 2;
  for (int64_t frame = 0; frame < std::ssize(tokens) / frames.listed; ++frame) {
    const double time = start + static_cast<double>(frame) * frames.seconds_each;
    if (time < first) continue;
    frames.times.push_back(time);
    std::ranges::copy(std::span(tokens).subspan(frame * frames.listed, frames.listed),
                      std::back_inserter(frames.tokens));
  }
}

}  // namespace headroom::infer
