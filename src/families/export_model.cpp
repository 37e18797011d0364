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
#include "interop/onnx/recognizer.h"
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
  const bool keeps_stateless = config.is_stateless() && head != KeptHead::kCtc;
  const bool in_transformers = interchange.write_transformers != nullptr && !keeps_stateless;
  std::vector<std::string> others;
  for (const auto& [each, format, has_it] :
       {std::tuple{Toolkit::kHuggingFace, "hf", in_transformers},
        {Toolkit::kNemo, "nemo", interchange.nemo_encoder && !keeps_stateless},
        {Toolkit::kIcefall, "icefall", interchange.write_icefall != nullptr},
        {Toolkit::kOnnx, "onnx", config.transcribes()}}) {
    if (has_it && (each == toolkit || (each == Toolkit::kHuggingFace && toolkit == Toolkit::kPeft)))
      return;
    if (has_it) others.emplace_back(format);
  }
  if (toolkit == Toolkit::kOnnx)
    refuse("{}: this model is only pre-trained, so there is nothing to serve. Fine-tune it first.",
           path.string());
  const bool has_family = toolkit == Toolkit::kNemo ? interchange.nemo_encoder.has_value()
                                                    : toolkit != Toolkit::kIcefall &&
                                                          interchange.write_transformers != nullptr;
  refuse("{}: {} has no {}. Use --format {}.", path.string(),
         toolkit == Toolkit::kNemo      ? "NeMo"
         : toolkit == Toolkit::kIcefall ? "icefall"
                                        : "Transformers",
         has_family ? "stateless predictor" : config.family().traits().title, join(others, " or "));
}

interop::onnx::Options onnx_options(const interop::SavedModel& model, const OnnxRequest& request) {
  const bool gives_chunks = request.chunks.chunk_ms != 0 || request.chunks.left_ms != 0;
  const std::optional<nn::Streaming> streaming = model.config.streaming();
  if (!streaming && gives_chunks)
    refuse(
        "{}: this model is not causal, so it cannot stream. Leave --chunk-ms and --left-context-ms "
        "out.",
        model.weights->origin());
  interop::onnx::Options options{.most_bytes = request.most_bytes};
  if (!streaming || (request.offline && !gives_chunks)) return options;
  const bool has_chunks =
      std::ranges::any_of(streaming->trained, [](nn::Chunking each) { return each.frames > 0; });
  if (!has_chunks && !gives_chunks) {
    log::info(
        "the model has not trained with chunks, so it takes whole utterances; --chunk-ms would "
        "make it stream");
    return options;
  }
  options.chunking = nn::chunking_for(*streaming, model.front_end.hop_ms(), request.chunks);
  options.streams = !request.offline && options.chunking->is_limited();
  if (!options.streams) return options;
  if (model.front_end.normalize != data::FrontEndConfig::Normalization::kNone)
    refuse(
        "{}: this model normalises its features over a whole utterance, so it cannot stream. Add "
        "--offline.",
        model.weights->origin());
  const double frame_ms = model.front_end.hop_ms() * streaming->stride();
  log::info("the model streams, in chunks of {:g} ms that see {:g} ms before them",
            frame_ms * options.chunking->frames, frame_ms * options.chunking->left);
  return options;
}

void export_onnx(interop::SavedModel model, const OnnxRequest& request, const fs::path& out) {
  if (request.max_symbols > 0) {
    if (!model.config.is_stateless())
      refuse(
          "{}: --max-symbols is for the stateless predictor, which this model lacks. Leave it out.",
          model.weights->origin());
    model.config.transducer.max_symbols = request.max_symbols;
  }
  const interop::Interchange& interchange = interchange_of(model.config);
  io::NewPath result(out, true);
  const interop::onnx::Options options = onnx_options(model, request);
  if (interchange.write_onnx != nullptr) {
    interchange.write_onnx(model, options, result.draft());
  } else {
    interop::onnx::write_recognizer(model, options, interchange.onnx_states, result.draft());
  }
  result.publish();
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
                  checkpoint::Weights weights, const OnnxRequest& onnx) {
  if (toolkit == Toolkit::kPeft) return export_adapter(path, out, weights);
  interop::SavedModel model = open_model(path, weights);
  interop::require_matching_tensors(model);
  require_support(model.config, toolkit, head, path);
  const bool takes_one_head = toolkit == Toolkit::kHuggingFace || toolkit == Toolkit::kOnnx;
  if (takes_one_head && head == KeptHead::kAll && model.config.has_ctc() &&
      model.config.has_transducer()) {
    log::info("{} has no hybrids, so this is the transducer; --head ctc gives the other",
              toolkit == Toolkit::kOnnx ? "sherpa-onnx" : "Transformers");
    head = KeptHead::kTransducer;
  }
  if (head != KeptHead::kAll) keep_only(head, model);
  if (toolkit == Toolkit::kOnnx) return export_onnx(std::move(model), onnx, out);
  model.notes.warn_of_loss();
  if (toolkit == Toolkit::kIcefall) {
    const auto write = interchange_of(model.config).write_icefall;
    return write(std::move(model), out);
  }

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
