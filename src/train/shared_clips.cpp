#include "train/shared_clips.h"

#include <map>
#include <set>
#include <unordered_set>

#include "base/checksum.h"
#include "base/text.h"
#include "comm/pulse.h"

namespace headroom::train {
namespace {

// Reading this much takes a few seconds.
constexpr double kCheapSeconds = 3600;
// Two manifests may round the same clip's duration differently.
constexpr double kSecondsOfRounding = 0.011;

// The same for transcripts that differ only in the case and punctuation of ASCII.
uint64_t key_of(std::string_view text) {
  std::string letters = ascii_lower(text);
  std::erase_if(letters, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return checksum(letters);
}

// The lengths of some utterances.
class Lengths {
 public:
  void add(double seconds) { seconds_.insert(seconds); }
  bool has_one_near(double seconds) const {
    const auto next = seconds_.lower_bound(seconds - kSecondsOfRounding);
    return next != seconds_.end() && *next <= seconds + kSecondsOfRounding;
  }

 private:
  std::set<double> seconds_;
};

std::vector<int64_t> candidates_in(const Listing& training, const Listing& validation) {
  Lengths lengths;
  std::map<uint64_t, Lengths> lengths_by_text;
  validation.scan([&](int64_t index, int /*frames*/, std::string_view text) {
    lengths.add(validation.length(index).seconds);
    lengths_by_text[key_of(text)].add(validation.length(index).seconds);
  });
  struct Selection {
    std::vector<int64_t> indices;
    double seconds = 0;
  };
  Selection same_length, same_text;
  const double most_seconds = kCheapSeconds + validation.total_seconds();
  training.scan([&](int64_t index, int /*frames*/, std::string_view text) {
    const double seconds = training.length(index).seconds;
    if (!lengths.has_one_near(seconds)) return;
    const auto select = [&](Selection& selection) {
      selection.seconds += seconds;
      if (selection.seconds <= most_seconds) selection.indices.push_back(index);
    };
    select(same_length);
    const auto alike = lengths_by_text.find(key_of(text));
    if (alike != lengths_by_text.end() && alike->second.has_one_near(seconds)) select(same_text);
  });
  return same_length.seconds <= most_seconds ? same_length.indices : same_text.indices;
}

uint64_t checksum_of(std::span<const float> features) {
  comm::pulse::beat();
  return checksum(features.data(), features.size_bytes());
}

}  // namespace

std::vector<int64_t> shared_clips(const Listing& training, const Listing& validation) {
  std::unordered_set<uint64_t> trained;
  Lengths lengths;
  training.read_features(candidates_in(training, validation),
                         [&](int64_t index, std::span<const float> features) {
                           trained.insert(checksum_of(features));
                           lengths.add(training.length(index).seconds);
                         });
  std::vector<int64_t> suspects, shared;
  for (int64_t index = 0; index < validation.size(); ++index) {
    if (lengths.has_one_near(validation.length(index).seconds)) suspects.push_back(index);
  }
  validation.read_features(suspects, [&](int64_t index, std::span<const float> features) {
    if (trained.contains(checksum_of(features))) shared.push_back(index);
  });
  return shared;
}

}  // namespace headroom::train
