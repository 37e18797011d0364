#include "infer/transcriber.h"

#include "base/bad_input.h"
#include "infer/stitcher.h"
#include "infer/windows.h"

namespace headroom::infer {
namespace {

// Windows that wait for their batch to fill.
class WindowQueue {
 public:
  WindowQueue(Inference& inference, const TranscriptionSink& sink)
      : inference_(inference), sink_(sink), front_end_(inference.saved.front_end) {}

  void add(const Recording& recording, const Window& window) {
    const auto frames = static_cast<int>(front_end_.config().frames(std::ssize(window.samples)));
    places_.push_back({&recording, window.start, window.end, window.is_last, frames == 0});
    if (frames == 0) return;
    utterances_.push_back({.id = recording.file,
                           .features = front_end_(window.samples),
                           .frames = frames,
                           .seconds = window.end - window.start});
    seconds_ += utterances_.back().seconds;
    if (seconds_ >= inference_.evaluator.chunk_seconds()) flush();
  }

  void flush() {
    const data::FrontEndConfig& config = front_end_.config();
    const double frame_seconds = static_cast<double>(config.hop) / config.sample_rate;
    const std::vector<Transcript> transcripts = inference_.evaluator.transcribe(utterances_);
    auto transcript = transcripts.begin();
    for (const Place& place : places_) {
      if (!place.is_empty) {
        if (!transcript->finite) {
          fail("{}: from {:.1f} s on, the model's values are not finite. See the warning above.",
               place.recording->file, place.start);
        }
        if (!transcript->decoded) {
          refuse(
              "{}: {:.1f} s of it do not fit in memory at once. Lower decode.window_seconds or "
              "decode.beam.",
              place.recording->file, place.end - place.start);
        }
        if (language_.empty()) language_ = transcript->language;
        std::vector<Letter> letters = letters_of(*inference_.saved.tokenizer, transcript++->labels,
                                                 place.start, frame_seconds);
        stitcher_.add(std::move(letters), place.start, place.end);
      }
      if (place.is_last)
        sink_(*place.recording,
              {.words = stitcher_.finish(), .language = std::exchange(language_, "")});
    }
    places_.clear();
    utterances_.clear();
    seconds_ = 0;
  }

  // Reports a problem with a recording, whose remaining windows will not be added.
  void give_up(const Recording& recording, const std::string& problem) {
    flush();
    stitcher_.finish();
    language_.clear();
    sink_(recording, {.problem = problem});
  }

 private:
  struct Place {
    const Recording* recording;
    double start, end;
    bool is_last;
    bool is_empty;  // Shorter than a frame, so it has no utterance.
  };

  Inference& inference_;
  const TranscriptionSink& sink_;
  data::FrontEnd front_end_;
  Stitcher stitcher_;
  std::string language_;  // Of the present recording's first window.
  std::vector<Place> places_;
  std::vector<data::Utterance> utterances_;
  double seconds_ = 0;
};

}  // namespace

void transcribe_recordings(Inference& inference, std::span<const Recording> recordings,
                           double window_seconds, const TranscriptionSink& sink) {
  WindowQueue queue(inference, sink);
  for (const Recording& recording : recordings) {
    try {
      WindowReader reader(recording.file, window_seconds, inference.saved.front_end.sample_rate,
                          recording.channel);
      for (bool ended = false; !ended;) {
        const Window window = reader.next();
        queue.add(recording, window);
        ended = window.is_last;
      }
    } catch (const BadInput& problem) {
      queue.give_up(recording, problem.what());
    }
  }
  queue.flush();
}

}  // namespace headroom::infer
