#include "infer/jobs/evaluation.h"

#include <cmath>

#include "base/checksum.h"
#include "formats/json_file.h"

namespace headroom::infer {

void decode_corpus(Inference& inference, Job& job, const data::Corpus& corpus,
                   const Settings& settings) {
  const auto make_plan = [&] {
    const std::vector<JobPart> parts = divide([&](const EntryVisit& visit) {
      for (int64_t i = 0; i < corpus.size(); ++i) visit(corpus.seconds(i), checksum(&i, sizeof i));
    });
    const uint64_t model = job.can_resume() ? inference.fingerprint(settings) : 0;
    return Job::Plan{checksum(fmt::format("{} {}", model, corpus.fingerprint())), parts};
  };
  job.begin(make_plan, "decoding", inference.workers(), data::OnBad::kSkip);
  const nn::Family::Limits limits = inference.saved.config.family().limits();
  const auto add = [&](int64_t /*index*/, const data::Utterance& utterance,
                       const Transcript& transcript) {
    const Json line = {utterance.id,
                       utterance.text,
                       utterance.tokens.size(),
                       transcript.hypothesis,
                       transcript.loss ? Json(*transcript.loss) : Json(),
                       transcript.loss_divisor,
                       transcript.decoded,
                       transcript.language,
                       utterance.frames <= limits.frames && inference.options.losses,
                       transcript.delay ? Json{transcript.delay->after_speech,
                                               transcript.delay->waited, transcript.delay->labels}
                                        : Json()};
    job.add(to_text(line) + "\n", {}, utterance.seconds);
  };
  inference.on_workers(
      [&] { inference.evaluator.transcribe_ranges(corpus, job.own_parts(), add); });
}

void for_each_evaluated(const Job& job, const std::function<void(const Evaluated&)>& visit) {
  enum Column {
    kId,
    kText,
    kTokens,
    kHypothesis,
    kLoss,
    kDivisor,
    kDecoded,
    kLanguage,
    kWasScored,
    kDelay
  };
  job.for_each_line([&](std::string_view text) {
    const Json line = Json::parse(text);
    Evaluated each{{.id = line[kId], .text = line[kText]},
                   {.hypothesis = line[kHypothesis],
                    .decoded = line[kDecoded],
                    .loss_divisor = line[kDivisor],
                    .language = line[kLanguage]},
                   line[kTokens],
                   line[kDecoded] && line[kWasScored] ? HUGE_VAL : NAN};
    if (!line[kLoss].is_null()) {
      each.loss_per_token = each.transcript.loss.emplace(line[kLoss]) /
                            static_cast<double>(std::max<int64_t>(each.tokens, 1));
    }
    if (const Json& delay = line[kDelay]; !delay.is_null())
      each.transcript.delay = {delay[0], delay[1], delay[2]};
    visit(each);
  });
}

}  // namespace headroom::infer
