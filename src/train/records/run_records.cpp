#include "train/records/run_records.h"

namespace headroom::train {
namespace {

constexpr size_t kRecordedConfusions = 10;

}  // namespace

RunRecords::RunRecords(const comm::World& world, const fs::path& run, int64_t last_step,
                       bool with_batches, std::vector<std::string> metric_names)
    : world_(world), metric_names_(std::move(metric_names)) {
  if (!world.leads()) return;
  metrics_.emplace(run / "metrics.jsonl", last_step);
  validations_.emplace(run / "validation.jsonl", last_step);
  best_ = std::make_unique<BestModel>(run);
  samples_.emplace(run / "samples.jsonl", last_step);
  tensorboard_.emplace(run, last_step);
  saves_.emplace(run / "saves.jsonl", last_step);
  if (with_batches) batches_.emplace(run / "batches.jsonl", last_step);
}

void RunRecords::add_metrics(const nn::Metrics& metrics, Json& record) const {
  for (const auto& [name, mean] : metrics.means(metric_names_)) record[name] = mean;
}

void RunRecords::add_step(int64_t step, const StepResult& result, double learning_rate,
                          double seconds) {
  if (!metrics_ || !tensorboard_) return;
  Json record = {{"step", step},
                 {"loss", result.updated ? Json(result.loss) : Json()},
                 {"grad_norm", result.updated ? Json(result.gradient_norm) : Json()},
                 {"lr", learning_rate},
                 {"utterances", result.utterances},
                 {"audio_seconds", result.audio_seconds},
                 {"skipped_seconds", result.skipped_seconds},
                 {"step_seconds", seconds},
                 {"compute_seconds", result.times.compute},
                 {"communication_seconds", result.times.communication},
                 {"loading_seconds", result.times.loading},
                 {"waiting_seconds", result.times.waiting},
                 {"micro_batches", result.micro_batches},
                 {"planned_bytes", result.planned_bytes},
                 {"peak_bytes", result.peak_bytes},
                 {"rss_bytes", result.resident_bytes}};
  if (result.driver_bytes > 0) record["driver_bytes"] = result.driver_bytes;
  if (result.loss_scale > 0) record["loss_scale"] = result.loss_scale;
  add_metrics(result.metrics, record);
  metrics_->append(record);
  tensorboard_->add(TensorBoard::Kind::kStep, record);
}

void RunRecords::add_batch(int64_t step, const data::Batch& batch) {
  Json own = Json::array();
  for (const data::Utterance& utterance : batch.utterances) {
    own.push_back({{"id", utterance.id},
                   {"rank", world_.rank()},
                   {"frames", utterance.frames},
                   {"tokens", utterance.tokens}});
  }
  const std::vector<std::string> texts = world_.collect(to_text(own));
  if (!batches_) return;
  Json all = Json::array();
  for (const std::string& text : texts) {
    for (const Json& utterance : Json::parse(text)) all.push_back(utterance);
  }
  batches_->append({{"step", step}, {"utterances", all}});
}

void RunRecords::add_validation(int64_t step, const infer::SetScores& scores,
                                uint64_t data_fingerprint,
                                std::optional<scoring::Normalize> normalize) {
  if (!validations_ || !tensorboard_) return;
  const auto add_score = [&](const infer::Score& score, size_t confusions, Json& record) {
    const Json fields = score.to_json(confusions);
    record["normalized_wer"] = fields["normalized"]["wer"];
    for (const char* key : {"loss", "wer", "cer", "undecoded"}) record[key] = fields[key];
    if (normalize) record["normalized"] = fields["normalized"];
    add_metrics(score.sums.metrics, record);
  };
  Json record = {{"step", step}};
  add_score(scores.total(), kRecordedConfusions, record);
  record["data_fingerprint"] = data_fingerprint;
  if (normalize) record["normalize"] = scoring::name_of(*normalize);
  for (size_t i = 0; i < scores.sets().size(); ++i) {
    Json set = {{"name", scores.names()[i]}};
    add_score(scores.sets()[i], 0, set);
    record["sets"].push_back(std::move(set));
  }
  validations_->append(record);
  best_->add(record);
  tensorboard_->add(TensorBoard::Kind::kValidation, record);
}

void RunRecords::add_samples(int64_t step, const Json& lists, scoring::Normalize normalize) {
  if (!samples_ || lists.at("spread").empty()) return;
  Json record = {{"step", step}, {"normalize", scoring::name_of(normalize)}};
  record.update(lists);
  samples_->append(record);
}

void RunRecords::add_save(const Json& record) {
  if (saves_) saves_->append(record);
}

void RunRecords::flush() {
  for (std::optional<run::RecordFile>* file :
       {&metrics_, &validations_, &samples_, &saves_, &batches_}) {
    if (*file) (*file)->flush();
  }
}

void RunRecords::sync() const {
  for (const std::optional<run::RecordFile>* file :
       {&metrics_, &validations_, &samples_, &saves_, &batches_}) {
    if (*file) (*file)->sync();
  }
}

void RunRecords::finish(int64_t last_step) {
  sync();
  if (tensorboard_) tensorboard_->finish(last_step);
}

}  // namespace headroom::train
