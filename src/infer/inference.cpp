#include "infer/inference.h"

#include "base/log.h"
#include "families/open_model.h"
#include "run/device_room.h"
#include "run/incident_log.h"

namespace headroom::infer {
namespace {

using Head = InferenceConfig::Head;

plan::Budget budget_for(const nn::Model& model, const InferenceConfig& config,
                        const comm::Placement& placement) {
  Device& device = *placement.device;
  const run::DeviceRoom room(placement);
  const int64_t limit = run::limits_of({}, config.memory, placement, room).device;
  const int64_t fixed =
      plan::device_margin(device.kind(), 1, room.library_bytes) +
      graph::ModelState::Shape(model.parameters, placement.type, false).weight_bytes();
  if (fixed >= limit) {
    refuse(
        "the model needs more than {}, and the device has {}. Raise memory.device, or set "
        "device=cpu.",
        format_bytes(fixed), format_bytes(limit));
  }
  const int64_t enough = device.kind() == DeviceKind::kCuda ? kGiB : 128 * kMiB;
  return {std::min(enough, limit - fixed), limit - fixed};
}

nn::ModelConfig for_decoding(nn::ModelConfig model, const nn::AttentionConfig& attention) {
  if (!model.transcribes()) {
    refuse(
        "this model is only pre-trained, and cannot transcribe. Fine-tune it first, with "
        "model.init set to it.");
  }
  attention.validate();
  if (!attention.context.empty()) model.attention = attention;
  model.validate();
  return model;
}

bool uses_ctc(const nn::Model& model, Head head) {
  if ((head == Head::kCtc && !model.config.has_ctc()) ||
      (head == Head::kTransducer && !model.config.has_transducer())) {
    refuse("this model lacks the head that decode.head names. Leave decode.head out.");
  }
  return head == Head::kCtc;
}

// The device check runs first, because it loads the GPU libraries, whose memory the budget must
// allow for.
plan::Budget checked_budget(const Inference& inference, const InferenceConfig& config,
                            const run::CardCheck& check) {
  const std::array graphs = {&inference.network->graph()};
  for (const std::string& failure : check({}, inference.placement, graphs, nullptr))
    log::warn("{}", failure);
  return budget_for(*inference.model, config, inference.placement);
}

}  // namespace

void InferenceConfig::declare(Schema& schema) {
  placement.declare(schema);
  memory.declare(schema);
  data::declare_on_bad(schema, on_bad);
  source_options.declare(schema);
  schema.add_choice("decode.head", head, {"auto", "transducer", "ctc"},
                    "Which of a hybrid's heads decodes");
  schema.add("decode.beam", beam, {1, 64}, "Hypotheses that the search keeps; 1 is greedy");
  schema.add_choice("decode.weights", weights, {"average", "latest"},
                    "Which to take of a run that keeps an average");
  attention.declare(schema);
  nn::declare_skipped_passes(schema, skipped_passes);
}

Inference::Inference(const fs::path& path, const InferenceConfig& config, bool losses,
                     const run::CardCheck& check)
    : saved(families::open_model(path, config.weights)),
      placement(comm::place({}, config.placement)),
      model(
          nn::build_model(for_decoding(saved.config, config.attention), saved.front_end.mel_bins)),
      options{.use_ctc = uses_ctc(*model, config.head),
              .losses = losses,
              .beam = config.beam,
              .skipped_passes = config.skipped_passes},
      network(Evaluator::network_for(*model, *saved.tokenizer, options)),
      budget(checked_budget(*this, config, check)),
      state(*placement.device, model->parameters, placement.type, false),
      recovery(*placement.device, budget, config.memory.on_oom),
      evaluator(
          *model, *saved.tokenizer, state, recovery,
          [](const run::Incident& incident) { log::warn("{}", describe(incident)); }, options,
          network) {
  checkpoint::load_weights(*saved.weights, model->parameters, state);
}

}  // namespace headroom::infer
