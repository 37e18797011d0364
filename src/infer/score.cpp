#include "infer/score.h"

#include <algorithm>
#include <numeric>

#include "infer/scoring/short_names.h"

namespace headroom::infer {
namespace {

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// The parts of a score that have a fixed size.
struct FixedPart {
  scoring::ErrorCounts raw, normalized;
  Score::Sums sums;
};

std::string tables_as_text(const scoring::Tally& tally) {
  Json confusions = Json::array();
  for (const auto& [pair, count] : tally.confusions)
    confusions.push_back({pair.wanted, pair.heard, count});
  return to_text(Json::array({confusions, tally.utterances_by_errors_and_words}));
}

Score from_parts(const FixedPart& fixed, const std::string& tables_text) {
  Score score;
  score.sums = fixed.sums;
  score.errors = {fixed.raw, fixed.normalized};
  const Json tables = Json::parse(tables_text);
  for (const Json& row : tables.at(0)) score.errors.confusions[{row.at(0), row.at(1)}] = row.at(2);
  tables.at(1).get_to(score.errors.utterances_by_errors_and_words);
  return score;
}

}  // namespace

Score::Score(const data::Utterance& utterance, const Transcript& transcript,
             std::optional<scoring::Normalize> normalize)
    : sums{transcript.loss.value_or(0), transcript.loss ? transcript.loss_divisor : 0, 1,
           transcript.decoded ? 0 : 1, transcript.metrics} {
  if (normalize) errors = scoring::Tally::of(utterance.text, transcript.hypothesis, *normalize);
}

Score& Score::operator+=(const Score& other) {
  errors += other.errors;
  sums.loss += other.sums.loss;
  sums.loss_divisor += other.sums.loss_divisor;
  sums.utterances += other.sums.utterances;
  sums.undecoded += other.sums.undecoded;
  sums.metrics += other.sums.metrics;
  return *this;
}

double Score::loss() const { return sums.loss / sums.loss_divisor; }

Json Score::to_json(size_t confusions) const {
  const scoring::ErrorCounts& counts = errors.normalized;
  Json normalized = {{"wer", or_null(counts.wer())},
                     {"cer", or_null(counts.cer())},
                     {"words", counts.words},
                     {"substitutions", counts.substitutions},
                     {"deletions", counts.deletions},
                     {"insertions", counts.insertions},
                     {"wer_interval", or_null(errors.wer_interval())}};
  if (confusions > 0) normalized["confusions"] = Json::array();
  for (const auto& [pair, count] : errors.commonest_confusions(confusions)) {
    normalized["confusions"].push_back(
        {{"reference", pair.wanted}, {"hypothesis", pair.heard}, {"count", count}});
  }
  return {{"wer", or_null(errors.raw.wer())},
          {"cer", or_null(errors.raw.cer())},
          {"loss", loss()},
          {"words", errors.raw.words},
          {"word_errors", errors.raw.word_errors()},
          {"undecoded", sums.undecoded},
          {"normalized", std::move(normalized)}};
}

SetScores::SetScores(const data::Corpus& corpus, const std::vector<fs::path>& sources)
    : names_(scoring::short_names(sources)), ends_(corpus.store_sizes()), sets_(ends_.size()) {
  std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
}

void SetScores::add(int64_t index, const Score& score) {
  sets_.at(std::ranges::upper_bound(ends_, index) - ends_.begin()) += score;
}

void SetScores::gather(const comm::World& world) {
  for (Score& set : sets_) {
    const std::vector<FixedPart> fixed =
        world.collect(FixedPart{set.errors.raw, set.errors.normalized, set.sums});
    const std::vector<std::string> tables = world.collect(tables_as_text(set.errors));
    if (!world.leads()) continue;
    for (int rank = 1; rank < world.size(); ++rank) set += from_parts(fixed[rank], tables[rank]);
  }
}

Score SetScores::total() const {
  Score total;
  for (const Score& set : sets_) total += set;
  return total;
}

Json SetScores::to_json(size_t confusions) const {
  Json all = Json::array();
  for (size_t i = 0; i < sets_.size(); ++i) {
    all.push_back({{"name", names_.at(i)}});
    all.back().update(sets_[i].to_json(confusions));
  }
  return all;
}

}  // namespace headroom::infer
