#include "infer/inference.h"

#include "base/log.h"
#include "checkpoint/fingerprint.h"
#include "families/hub_models.h"
#include "families/open_model.h"
#include "nn/languages.h"
#include "run/device_room.h"
#include "run/incident_log.h"

namespace headroom::infer {
namespace {

using Head = InferenceConfig::Head;

// A decoder reads all its weights for each token, so it needs more utterances in a batch to be
// efficient, and each has large caches.
plan::Budget budget_within(int64_t limit, DeviceKind device, const nn::ModelConfig& model) {
  const int64_t enough =
      (device == DeviceKind::kCuda ? kGiB : 128 * kMiB) * (model.has_decoder() ? 8 : 1);
  return {std::min(enough, limit), limit};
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

void require_head(const nn::ModelConfig& model, Head head) {
  if ((head == Head::kCtc && !model.has_ctc()) ||
      (head == Head::kTransducer && !model.has_transducer())) {
    refuse("this model lacks the head that decode.head names. Leave decode.head out.");
  }
}

// Collective. The device check runs first, because it loads the GPU libraries, whose memory the
// budget must allow for.
run::SharedModel checked_model(const comm::World& world, const Inference& inference,
                               const InferenceConfig& config, const run::CardCheck& check) {
  const std::array graphs = {&inference.network->graph()};
  for (const std::string& failure : check(world, inference.placement, graphs, nullptr))
    log::warn("{}", failure);
  return {world,
          inference.placement,
          config.memory,
          inference.model->parameters,
          *graphs[0],
          false,
          !inference.is_sharded,
          inference.guide ? inference.guide->bytes() : 0};
}

// Empty if the model decodes with its own mask.
std::optional<nn::Chunking> chunking_of(const interop::SavedModel& saved,
                                        const InferenceConfig& config, bool is_live) {
  const nn::ChunkRequest& request = config.chunks;
  if (request.chunk_ms == 0 && request.left_ms == 0 && !is_live) return std::nullopt;
  const std::optional<nn::Streaming> streaming = saved.config.streaming();
  if (!streaming) {
    refuse("this model is not causal, so it needs whole recordings. {}.",
           is_live ? "Give it files" : "Leave decode.chunk_ms and decode.left_context_ms out");
  }
  if (request.chunk_ms >= 0 &&
      saved.front_end.normalize != data::FrontEndConfig::Normalization::kNone) {
    refuse(
        "this model normalises its features over a whole utterance, so it cannot take one in "
        "chunks. Train it with features.normalize=none.");
  }
  if (is_live && (request.chunk_ms < 0 || config.beam > 1 || config.guide))
    refuse(
        "a stream is decoded greedily, in chunks. Leave out decode.beam, decode.lm, "
        "decode.hot_words and decode.chunk_ms=-1.");
  return nn::chunking_for(*streaming, saved.front_end.hop_ms(), request);
}

// Collective. It makes all the checks of the model and the keys that need no device.
interop::SavedModel open_for_decoding(const comm::World& world, const fs::path& path,
                                      const InferenceConfig& config, bool needs_ctc) {
  families::fetch_model(world, path);
  interop::SavedModel saved;
  world.together([&] {
    saved = families::open_model(path, config.weights);
    saved.config = for_decoding(saved.config, config.attention);
    if (needs_ctc && !saved.config.has_ctc())
      refuse("{}: aligning needs a CTC head, and this model has none. Give a CTC or hybrid model.",
             path.string());
    if (config.guide && saved.config.has_decoder())
      refuse(
          "decode.lm and decode.hot_words are for CTC and transducers. For this model, leave them "
          "out.");
    require_head(saved.config, config.head);
    nn::require_known_language(saved.config, config.language);
  });
  return saved;
}

// Collective.
std::unique_ptr<DeviceGuide> load_guide(const comm::World& world, const GuideConfig& config,
                                        const data::Tokenizer& tokenizer) {
  std::unique_ptr<DeviceGuide> guide;
  if (config)
    world.patiently([&] { guide = std::make_unique<DeviceGuide>(GuideTables(config, tokenizer)); });
  return guide;
}

// A guide can only choose among the hypotheses that there are.
int beam_for(const InferenceConfig& config) {
  constexpr int kGuidedBeam = 16;
  if (config.beam == 1 && config.guide)
    refuse("decode.lm and decode.hot_words need a beam. Leave decode.beam out, or raise it.");
  return config.beam > 0 ? config.beam : config.guide ? kGuidedBeam : 1;
}

// Collective. A beam may take back what it has said, and the aligner needs every frame, so those
// two get whole utterances under the chunks' mask. The encoder's output is the same.
Evaluator::Options with_chunks(const comm::World& world, const interop::SavedModel& saved,
                               const InferenceConfig& config, bool is_live,
                               Evaluator::Options options) {
  world.together([&] { options.chunking = chunking_of(saved, config, is_live); });
  options.streams = options.chunking && options.chunking->is_limited() && options.beam == 1 &&
                    options.best_labels == 0;
  options.losses &= !options.streams;
  return options;
}

}  // namespace

void InferenceConfig::declare(Schema& schema) {
  placement.declare(schema);
  memory.declare(schema);
  data::declare_on_bad(schema, on_bad);
  source_options.declare(schema);
  nn::declare_language(schema, language);
  schema.add_choice("decode.head", head, {"auto", "transducer", "ctc"},
                    "Which of a hybrid's heads decodes");
  schema.add("decode.beam", beam, {0, 64},
             "Hypotheses that the search keeps; 1 is greedy. 0 is 1 or, with decode.lm or "
             "decode.hot_words, 16");
  schema.add("decode.chunk_ms", chunks.chunk_ms, {-1, 6e5},
             "Decode a causal model in chunks of this length. 0 takes whole utterances, with the "
             "model's first mask, and -1 with none");
  schema.add("decode.left_context_ms", chunks.left_ms, {0, 6e5},
             "How much a chunk sees of the audio before it; 0 is the first limit that the model "
             "trained with");
  guide.declare(schema);
  schema.add("decode.stop_loops", stops_loops,
             "End an attention decoder's transcript where it begins to repeat itself without end");
  schema.add_choice("decode.weights", weights, {"average", "latest"},
                    "Which to take of a run that keeps an average");
  attention.declare(schema);
  nn::declare_skipped_passes(schema, skipped_passes);
}

Inference::Inference(const comm::World& world, const fs::path& path, const InferenceConfig& config,
                     const Purpose& purpose, const run::CardCheck& check)
    : saved(open_for_decoding(world, path, config, purpose.best_labels > 0)),
      front_end(saved.front_end),
      placement(comm::place(world, config.placement)),
      model(nn::build_model(saved.config, saved.front_end.mel_bins)),
      guide(load_guide(world, config.guide, *saved.tokenizer)),
      is_sharded(purpose.on_all_ranks
                     ? run::needs_sharding(world, placement, config.memory, model->parameters,
                                           guide ? guide->bytes() : 0)
                     : world.size() > 1),
      options(with_chunks(world, saved, config, purpose.is_live,
                          {.use_ctc = config.head == Head::kCtc || purpose.best_labels > 0,
                           .losses = purpose.losses,
                           .beam = beam_for(config),
                           .skipped_passes = config.skipped_passes,
                           .language = config.language,
                           .stops_loops = config.stops_loops,
                           .weights_are_lent = is_sharded,
                           .guide = guide ? &guide->guide() : nullptr,
                           .best_labels = purpose.best_labels})),
      network(Evaluator::network_for(*model, *saved.tokenizer, options)),
      shared(checked_model(world, *this, config, check)),
      recovery(*placement.device,
               budget_within(shared.arena_limit(), placement.device->kind(), saved.config),
               config.memory.on_oom),
      evaluator(
          *model, *saved.tokenizer, shared.state(), recovery,
          [](const run::Incident& incident) { log::warn("{}", describe(incident)); }, options,
          network),
      world_(world) {
  world.together([&] {
    checkpoint::load_weights(*saved.weights, model->parameters, {shared.state()});
    if (guide) guide->move_to(*placement.device);
  });
}

void Inference::on_workers(const std::function<void()>& work) const {
  is_sharded ? shared.on_leader(work) : world_.apart(work);
}

bool Inference::takes_language(std::string_view language) const {
  return language.empty() || !options.language.empty() ||
         saved.config.family().takes_language(language);
}

uint64_t Inference::fingerprint(const Settings& settings) const {
  return checksum(fmt::format("{} {} {} {} {}", checkpoint::fingerprint_of(*saved.weights),
                              guide ? guide->fingerprint() : 0, to_yaml(settings_of(saved.config)),
                              to_yaml(settings_of(saved.front_end)), to_yaml(settings)));
}

}  // namespace headroom::infer
