#include "train/setup/checks/data_findings.h"

#include <algorithm>
#include <numeric>

#include "base/printable.h"
#include "base/unicode.h"
#include "comm/heartbeat.h"
#include "nn/languages.h"
#include "train/setup/checks/shared_clips.h"

namespace headroom::train {
namespace {

// Says which transcripts have more tokens than the model has frames for their audio.
class AlignmentCheck {
 public:
  AlignmentCheck(const Config& config, const data::Tokenizer* tokenizer)
      : config_(config), tokenizer_(tokenizer) {
    const std::vector<int32_t> two_tokens = {0, 1};
    const nn::ModelConfig& model = config.model;
    can_fail_ = model.transcribes() && model.least_frames(two_tokens) != model.least_frames({});
  }

  // To tokenize millions of transcripts would take minutes. The first ones show how many frames a
  // byte of text needs at worst, and later ones that fit even at that rate are not tokenized.
  bool fails(int frames, std::string_view text) {
    constexpr int64_t kAlwaysTokenized = 50'000;
    constexpr size_t kLongText = 32;
    if (!can_fail_) return false;
    const auto bytes = static_cast<double>(text.size());
    const bool is_long = text.size() >= kLongText;
    if (seen_++ >= kAlwaysTokenized && is_long && most_frames_for_byte_ > 0 &&
        bytes * most_frames_for_byte_ <= frames)
      return false;
    comm::heartbeat::beat();
    const int64_t needed = config_.model.least_frames(tokens_of(text));
    if (is_long)
      most_frames_for_byte_ = std::max(most_frames_for_byte_, static_cast<double>(needed) / bytes);
    return needed > frames;
  }

 private:
  // If the tokenizer is yet to be learned, this is a lower bound: a token for each character or
  // word.
  std::vector<int32_t> tokens_of(std::string_view text) const {
    if (tokenizer_ != nullptr) return tokenizer_->encode(text);
    const std::vector<char32_t> characters = code_points(text);
    if (config_.tokenizer.kind == data::TokenizerConfig::Kind::kCharacter)
      return {characters.begin(), characters.end()};
    std::vector<int32_t> words(std::ranges::count(characters, U' ') + 1);
    std::iota(words.begin(), words.end(), 0);
    return words;
  }

  const Config& config_;
  const data::Tokenizer* tokenizer_;
  bool can_fail_;
  int64_t seen_ = 0;
  double most_frames_for_byte_ = 0;
};

// No token is shorter than a byte, so few transcripts need to be tokenized. Without a tokenizer,
// only the audio is checked.
bool exceeds(const nn::Family::Limits& limits, const data::Tokenizer* tokenizer, int frames,
             std::string_view text) {
  if (limits.allow(frames, std::ssize(text) + 1)) return false;
  return !limits.allow(frames, tokenizer != nullptr ? std::ssize(tokenizer->encode(text)) : 0);
}

std::string language_problem_in(const Config& config, const Listing& listing, data::Portion portion,
                                bool can_detect) {
  if (!config.model.has_decoder()) return "";
  return nn::problem_with_languages(config.model, listing.languages(portion), config.language,
                                    can_detect, [&](int64_t index) { return listing.id(index); });
}

}  // namespace

DataFindings::DataFindings(const comm::World& world, const Config& config, const Listing& training,
                           const Listing* validation, const data::Tokenizer* tokenizer) {
  const data::Portion portion{world.rank(), world.size()};
  world.patiently([&] {
    AlignmentCheck alignment(config, tokenizer);
    const nn::Family::Limits limits = config.model.family().limits();
    training.scan(
        [&](int64_t index, int frames, std::string_view text) {
          has_text |= !text.empty();
          if (alignment.fails(frames, text)) unalignable.push_back(index);
          if (exceeds(limits, tokenizer, frames, text)) too_long.push_back(index);
          if (!label_problem.empty()) return;
          const std::string fault = config.model.family().fault_in(text);
          if (!fault.empty())
            label_problem =
                fmt::format("the utterance {} {}", printable(training.id(index)), fault);
        },
        portion);
    if (label_problem.empty())
      label_problem = language_problem_in(config, training, portion, false);
    if (validation == nullptr) return;
    if (label_problem.empty())
      label_problem = language_problem_in(config, *validation, portion, true);
    SharedClips clips(training, *validation, portion);
    shared_clips = std::move(clips.indices);
    sought_all_clips = clips.is_complete;
  });
  has_text = world.any(has_text);
  sought_all_clips = !world.any(!sought_all_clips);
  unalignable = world.concatenate(unalignable);
  too_long = world.concatenate(too_long);
  if (const int finder = world.first_with(!label_problem.empty()); finder < world.size())
    world.broadcast(label_problem, finder);
  shared_clips = world.concatenate(shared_clips);
  std::ranges::sort(shared_clips);
  shared_clips.erase(std::ranges::unique(shared_clips).begin(), shared_clips.end());
}

}  // namespace headroom::train
