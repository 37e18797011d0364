#include "cli/live_transcript.h"

#include "base/unicode.h"
#include "cluster/stop_requests.h"
#include "comm/heartbeat.h"
#include "formats/json_file.h"
#include "infer/stream/live.h"
#include "run/incident_log.h"

namespace headroom::cli {
namespace {

class LivePrinter {
 public:
  explicit LivePrinter(bool timestamps) : timestamps_(timestamps) {}

  void print(const infer::LiveDecoder::News& news, bool is_end) {
    if (news.last_end && !words_.empty()) words_.back().end = *news.last_end;
    timestamps_ ? print_words(news.letters, is_end) : print_letters(news.letters, is_end);
    // Nobody else would end an endless stream whose reader has gone.
    if (std::fflush(stdout) != 0) fail("cannot write to standard output");
  }

 private:
  void print_letters(std::span<const infer::Letter> letters, bool is_end) {
    for (const infer::Letter& letter : letters) {
      const bool follows_space = std::exchange(has_begun_, true) && letter.starts_word;
      fmt::print("{}{}", follows_space ? " " : "", to_utf8(letter.character));
    }
    if (is_end) fmt::print("\n");
  }

  void print_words(std::span<const infer::Letter> letters, bool is_end) {
    infer::append_letters(letters, words_);
    const auto open = words_.end() - (is_end || words_.empty() ? 0 : 1);
    for (const infer::Word& word : std::span(words_.begin(), open))
      fmt::print("{{\"word\":{},\"start\":{:.3f},\"end\":{:.3f}}}\n", to_text(Json(word.text)),
                 word.start, word.end);
    words_.erase(words_.begin(), open);
  }

  bool timestamps_, has_begun_ = false;
  std::vector<infer::Word> words_;
};

}  // namespace

ExitStatus transcribe_standard_input(const infer::Inference& inference,
                                     const data::AudioPipe::Options& options, bool timestamps) {
  // A signal ends the input and not the process, so that all that was heard is printed.
  cluster::catch_stop_signals();
  const auto is_stopped = [] { return cluster::stop_requested() != cluster::StopReason::kNone; };
  data::AudioPipe pipe(options, inference.saved.front_end.sample_rate, [&](bool is_idle) {
    if (is_idle) comm::heartbeat::beat();  // A pause in the input is not a hang.
    return !is_stopped();
  });
  infer::LiveDecoder decoder(inference.evaluator.stream_model(), inference.front_end,
                             *inference.saved.tokenizer);
  LivePrinter printer(timestamps);
  std::vector<float> samples;
  try {
    for (bool goes_on = true; goes_on;) {
      goes_on = pipe.read(samples);
      printer.print(decoder.hear(samples, !goes_on), !goes_on);
    }
  } catch (const run::Incident& non_finite) {
    fail("{}", describe(non_finite));
  }
  return is_stopped() ? ExitStatus::kStoppedEarly : ExitStatus::kDone;
}

}  // namespace headroom::cli
