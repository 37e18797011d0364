#include "interop/export.h"

#include "base/error.h"
#include "base/log.h"
#include "interop/comparison.h"
#include "interop/hugging_face_export.h"
#include "interop/nemo/archive.h"
#include "interop/tensor_view.h"
#include "interop/wav2vec2_export.h"
#include "io/new_path.h"

namespace headroom::interop {
namespace {

using Head = nn::ModelConfig::Head;

void keep_only(KeptHead head, SavedModel& model) {
  nn::ModelConfig& config = model.config;
  const bool ctc = head == KeptHead::kCtc;
  if (ctc ? !config.has_ctc() : !config.has_transducer())
    refuse("{}: this model lacks the head that --head names. Leave --head out.",
           model.weights->origin());
  config.head = ctc ? Head::kCtc : config.has_durations() ? Head::kTdt : Head::kRnnt;
  auto weights = std::make_unique<TensorView>(std::move(model.weights));
  weights->drop([&](std::string_view name) {
    if (!ctc) return name.starts_with("ctc_head.");
    return name.starts_with("encoder_projector.") || name.starts_with("decoder.") ||
           name.starts_with("joint.") || name.starts_with("joiner.") || name.starts_with("simple_");
  });
  model.weights = std::move(weights);
}

}  // namespace

void export_model(const fs::path& path, Toolkit toolkit, KeptHead head, const fs::path& out,
                  checkpoint::Weights weights) {
  SavedModel model = open_model(path, weights);
  require_matching_tensors(model);
  if (model.config.family == nn::ModelConfig::Family::kZipformer ||
      (model.config.is_stateless() && head != KeptHead::kCtc)) {
    refuse(
        "{}: neither Transformers nor NeMo has Zipformer or icefall's transducer. Decode it with "
        "`headroom transcribe`.",
        path.string());
  }
  const bool is_wav2vec2 = model.config.family == nn::ModelConfig::Family::kWav2Vec2;
  if (is_wav2vec2 && toolkit != Toolkit::kHuggingFace)
    refuse("{}: NeMo has no such wav2vec 2.0 model. Use --format hf.", path.string());
  if (toolkit == Toolkit::kHuggingFace && head == KeptHead::kAll && model.config.has_ctc() &&
      model.config.has_transducer()) {
    log::info("Transformers has no hybrids, so this is the transducer; --head ctc gives the other");
    head = KeptHead::kTransducer;
  }
  if (head != KeptHead::kAll) keep_only(head, model);
  model.notes.warn_of_loss();

  io::NewPath result(out, toolkit == Toolkit::kHuggingFace);
  if (is_wav2vec2) {
    write_wav2vec2(std::move(model), result.draft());
  } else if (toolkit == Toolkit::kHuggingFace) {
    write_hugging_face(std::move(model), result.draft());
  } else {
    nemo::write_archive(std::move(model), result.draft(), result.scratch());
  }
  result.publish();
}

}  // namespace headroom::interop
