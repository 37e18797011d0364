#include "infer/transcriber.h"

#include "infer/hearing.h"

namespace headroom::infer {

void transcribe_recordings(Inference& inference, std::span<const Recording> recordings,
                           double window_seconds, const TranscriptionSink& sink) {
  DecodeQueue queue(inference.evaluator);
  for (const Recording& recording : recordings) {
    const auto hearing = std::make_shared<Hearing>(inference);
    WindowReader reader({.path = recording.file, .channel = recording.channel}, window_seconds,
                        inference.saved.front_end.sample_rate);
    Hearing::queue(hearing, {.id = recording.file}, reader, queue);
    queue.then([&sink, &recording, hearing] {
      const std::optional<BadInput>& problem = hearing->problem;
      if (!problem)
        return sink(recording, {.words = hearing->words(), .language = hearing->language});
      if (!hearing->is_finite) fail("{}", problem->what());
      if (std::string_view(problem->reason()) == kUndecoded) refuse("{}", problem->what());
      sink(recording, {.problem = problem->what()});
    });
  }
  queue.flush();
}

}  // namespace headroom::infer
