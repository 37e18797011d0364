#include "train/records/transcript_samples.h"

#include <algorithm>

namespace headroom::train {
namespace {

constexpr int64_t kOfEachKind = 8;

bool is_earlier(const Json& a, const Json& b) { return a.at("index") < b.at("index"); }

void keep_worst(std::vector<Json>& samples) {
  std::sort(samples.begin(), samples.end(), [](const Json& a, const Json& b) {
    const int64_t more = a.at("normalized_word_errors").get<int64_t>() -
                         b.at("normalized_word_errors").get<int64_t>();
    return more != 0 ? more > 0 : is_earlier(a, b);
  });
  if (std::ssize(samples) > kOfEachKind) samples.resize(kOfEachKind);
}

std::vector<Json> of_all_ranks(const comm::World& world, const std::vector<Json>& own) {
  std::vector<Json> all;
  for (const std::string& text : world.collect(to_text(own))) {
    for (const Json& sample : Json::parse(text)) all.push_back(sample);
  }
  return all;
}

}  // namespace

TranscriptSamples::TranscriptSamples(const comm::World& world, int64_t corpus_size)
    : world_(world), stride_(std::max<int64_t>(ceil_div(corpus_size, kOfEachKind), 1)) {}

void TranscriptSamples::consider(int64_t index, const data::Utterance& utterance,
                                 const infer::Transcript& transcript,
                                 const scoring::Tally& errors) {
  const Json sample = {{"index", index},
                       {"id", utterance.id},
                       {"text", utterance.text},
                       {"hypothesis", transcript.hypothesis},
                       {"word_errors", errors.raw.word_errors()},
                       {"normalized_word_errors", errors.normalized.word_errors()}};
  if (index % stride_ == 0) spread_.push_back(sample);
  if (errors.normalized.word_errors() == 0) return;
  worst_.push_back(sample);
  keep_worst(worst_);
}

Json TranscriptSamples::gather() const {
  std::vector<Json> spread = of_all_ranks(world_, spread_);
  std::vector<Json> worst = of_all_ranks(world_, worst_);
  std::sort(spread.begin(), spread.end(), is_earlier);
  keep_worst(worst);
  return {{"spread", spread}, {"worst", worst}};
}

}  // namespace headroom::train
