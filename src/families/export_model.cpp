#include "families/export_model.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "families/all.h"
#include "families/open_model.h"
#include "interop/adapters.h"
#include "interop/comparison.h"
#include "interop/nemo/archive.h"
#include "interop/new_head.h"
#include "io/new_path.h"

namespace headroom::families {
namespace {

using Head = nn::ModelConfig::Head;

void keep_only(KeptHead head, interop::SavedModel& model) {
  nn::ModelConfig& config = model.config;
  const bool ctc = head == KeptHead::kCtc;
  if (ctc ? !config.has_ctc() : !config.has_transducer())
    refuse("{}: this model lacks the head that --head names. Leave --head out.",
           model.weights->origin());
  const nn::ModelConfig before = config;
  config.head = ctc ? Head::kCtc : config.has_durations() ? Head::kTdt : Head::kRnnt;
  model.weights = interop::with_other_heads(std::move(model.weights), before, config,
                                            model.front_end.mel_bins, 0);
}

void require_support(const nn::ModelConfig& config, Toolkit toolkit, KeptHead head,
                     const fs::path& path) {
  const interop::Interchange& interchange = interchange_of(config);
  const bool in_transformers = interchange.write_transformers != nullptr,
             in_nemo = interchange.nemo_encoder.has_value();
  const char* title = config.family().traits().title;
  const bool is_stateless = config.is_stateless() && head != KeptHead::kCtc;
  if (is_stateless || (!in_transformers && !in_nemo)) {
    refuse("{}: neither Transformers nor NeMo has {}. Decode it with `headroom transcribe`.",
           path.string(), in_transformers || in_nemo ? "icefall's transducer" : title);
  }
  if (toolkit == Toolkit::kNemo && !in_nemo)
    refuse("{}: NeMo has no {}. Use --format hf.", path.string(), title);
  if (toolkit != Toolkit::kNemo && !in_transformers)
    refuse("{}: Transformers has no {}. Use --format nemo.", path.string(), title);
}

void export_adapter(const fs::path& path, const fs::path& out, checkpoint::Weights weights) {
  interop::SavedModel model = open_unmerged(path, weights);
  const nn::LoraConfig& lora = model.config.lora;
  if (!lora) refuse("{}: this model has no adapters. Use --format hf.", path.string());
  if (!lora.also_train.empty()) {
    refuse(
        "{}: beside its adapters, this run trained {}, which they cannot carry. Use --format hf.",
        path.string(), join(lora.also_train, ", "));
  }
  require_support(model.config, Toolkit::kPeft, KeptHead::kAll, path);
  const std::string prefix = interchange_of(model.config).transformers_prefix;
  const fs::path base = model.base;
  io::NewPath result(out, true);
  interop::write_peft_adapter(std::move(model), prefix, base, result.draft());
  result.publish();
}

}  // namespace

void export_model(const fs::path& path, Toolkit toolkit, KeptHead head, const fs::path& out,
                  checkpoint::Weights weights) {
  if (toolkit == Toolkit::kPeft) return export_adapter(path, out, weights);
  interop::SavedModel model = open_model(path, weights);
  interop::require_matching_tensors(model);
  require_support(model.config, toolkit, head, path);
  if (toolkit == Toolkit::kHuggingFace && head == KeptHead::kAll && model.config.has_ctc() &&
      model.config.has_transducer()) {
    log::info("Transformers has no hybrids, so this is the transducer; --head ctc gives the other");
    head = KeptHead::kTransducer;
  }
  if (head != KeptHead::kAll) keep_only(head, model);
  model.notes.warn_of_loss();

  io::NewPath result(out, toolkit == Toolkit::kHuggingFace);
  if (toolkit == Toolkit::kHuggingFace) {
    const auto write = interchange_of(model.config).write_transformers;
    write(std::move(model), result.draft(), import_defaults());
  } else {
    interop::nemo::write_archive(std::move(model), result.draft(), result.scratch(),
                                 nemo_encoders());
  }
  result.publish();
}

}  // namespace headroom::families
