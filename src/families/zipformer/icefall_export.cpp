#include "families/zipformer/icefall_export.h"

#include <list>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "families/zipformer/family.h"
#include "families/zipformer/icefall_import.h"
#include "formats/tensor_files.h"
#include "interop/tensor_view.h"
#include "interop/token_list.h"
#include "interop/vocabulary.h"
#include "io/new_path.h"

namespace headroom::zipformer {
namespace {

using Options = std::map<std::string, std::string>;

void require_icefall_heads(const interop::SavedModel& model) {
  const nn::ModelConfig& config = model.config;
  if (!config.has_transducer() ||
      (config.is_stateless() && config.transducer.activation == kernels::Activation::kTanh))
    return;
  refuse(
      "{}: icefall's transducer has the stateless predictor and tanh, and this one does not. Use "
      "--format onnx{}.",
      model.weights->origin(), config.has_ctc() ? ", or --head ctc" : "");
}

// The options of the recipe's scripts that build this model.
Options options_of(const nn::ModelConfig& model) {
  const auto& family = model.families.as<Family>();
  Config c = family.config;
  c.spell_out();
  const auto list = [](const std::vector<int>& values) {
    return fmt::format("{}", fmt::join(values, ","));
  };
  Options options = {{"num_encoder_layers", list(c.layers)},
                     {"downsampling_factor", list(c.factors)},
                     {"feedforward_dim", list(c.feed_forward)},
                     {"num_heads", list(c.heads)},
                     {"encoder_dim", list(c.widths)},
                     {"encoder_unmasked_dim", list(c.unmasked_widths)},
                     {"cnn_module_kernel", list(c.taps)},
                     {"query_head_dim", list({c.key_width})},
                     {"value_head_dim", list({c.value_width})},
                     {"pos_head_dim", list({c.position_width})},
                     {"pos_dim", list({c.encoding_width})},
                     {"causal", list({c.causal ? 1 : 0})},
                     {"use_transducer", list({model.has_transducer() ? 1 : 0})},
                     {"use_ctc", list({model.has_ctc() ? 1 : 0})}};
  if (c.causal)
    options.insert({{"chunk_size", list(family.chunks.sizes)},
                    {"left_context_frames", list(family.chunks.left_contexts)}});
  if (model.has_transducer()) {
    const nn::TransducerConfig& t = model.transducer;
    options.insert({{"decoder_dim", list({t.predictor_width})},
                    {"joiner_dim", list({t.joint_width})},
                    {"context_size", list({t.context})}});
  }
  return options;
}

void announce(const interop::SavedModel& model, const Options& options) {
  std::string flags;
  for (auto [name, value] : options) {
    std::string flag = name;
    std::ranges::replace(flag, '_', '-');
    flags += fmt::format(" --{}={}", flag, value);
  }
  log::info("give icefall's scripts these options:{}", flags);
  if (const int most = model.config.transducer.max_symbols;
      model.config.has_transducer() && most > 1)
    log::warn(
        "this model emits several labels on a frame, so decode it with decode.py "
        "--decoding-method=greedy_search --max-sym-per-frame={}. pretrained.py takes only one, and "
        "would lose the others",
        most);

  data::FrontEndConfig usual = icefall_front_end(16000);
  usual.dither = model.front_end.dither;
  std::vector<std::string> others = differences(settings_of(usual), settings_of(model.front_end));
  const std::vector<int>& channels = model.config.families.as<Family>().config.front_channels;
  if (channels != Config{}.front_channels)
    others.push_back(fmt::format("Conv2dSubsampling's channels are {}", fmt::join(channels, ", ")));
  if (!others.empty())
    log::warn("icefall's scripts have no options for these, so change them in the code: {}",
              join(others, "; "));
}

std::unique_ptr<interop::TensorView> their_tensors(std::unique_ptr<formats::TensorSource> ours,
                                                   int blank) {
  auto weights = std::make_unique<interop::TensorView>(std::move(ours));
  for (const auto& [name, shape] : weights->shapes()) {
    constexpr std::string_view kOfLayer = ".bypass_mid.bypass_scale";
    // Each of icefall's layers has this tensor, and never uses it.
    if (name.ends_with(kOfLayer))
      weights->add(name.substr(0, name.size() - kOfLayer.size()) + ".bypass_scale", shape,
                   std::vector<float>(shape.front(), 0.5F));
    if (name.ends_with(".log_scale")) reshape_tensor(*weights, name, {});
  }
  move_blank(*weights, blank, 0);
  return weights;
}

// The files that go with the checkpoint, by the ends of their names.
std::map<std::string, std::string> companions(const interop::SavedModel& model,
                                              const std::string& stem) {
  using interop::Vocabulary;
  std::map<std::string, std::string> files = {
      {".tokens.txt", interop::token_list(*model.tokenizer, interop::BlankPlace::kFirst)}};
  Vocabulary vocabulary = interop::pieces_of(*model.tokenizer);
  if (std::ranges::count(vocabulary.pieces, Vocabulary::Type::kUnknown, &Vocabulary::Piece::type) ==
      0)
    refuse("icefall needs a token for unknown text, and this model has none. Use --format onnx.");
  // icefall's decode.py needs a SentencePiece model, even for characters.
  if (vocabulary.kind == Vocabulary::Kind::kCharacters) {
    vocabulary.kind = Vocabulary::Kind::kSentencePieceCharacters;
    vocabulary.marks_first_word = false;
    for (Vocabulary::Piece& piece : vocabulary.pieces) {
      if (piece.text == " ") piece.text = interop::kWordStart;
      if (piece.type == Vocabulary::Type::kUnknown) piece.text = "<unk>";
    }
  }
  vocabulary.pieces.insert(vocabulary.pieces.begin(), {"<blk>", 0, Vocabulary::Type::kUserDefined});
  vocabulary.sentence_piece_file.clear();
  files[".bpe.model"] = interop::to_sentence_piece(vocabulary);
  Settings notes = settings_of(model.front_end);
  notes.push_back(
      {"model.transducer.max_symbols", {std::to_string(model.config.transducer.max_symbols)}});
  notes.push_back({"tokenizer.path", {stem + ".bpe.model"}});
  files[std::string(".") + kNotesFile] = to_yaml(notes);
  return files;
}

}  // namespace

// The checkpoint appears last, so it is never there without the others.
void write_icefall(interop::SavedModel model, const fs::path& out) {
  require_icefall_heads(model);
  if (!out.empty() && !out.has_filename())
    refuse("{}: this export is a file. Give --out a name such as {}.", out.string(),
           (out / "model.pt").string());
  std::list<io::NewPath> files;
  const fs::path checkpoint = files.emplace_front(out, false).draft();
  for (const auto& [suffix, contents] : companions(model, out.stem()))
    write_file(files.emplace_front(fs::path(out).replace_extension(suffix), false).draft(),
               contents);
  const Options options = options_of(model.config);
  formats::write_torch_checkpoint(*their_tensors(std::move(model.weights), model.config.vocabulary),
                                  options, checkpoint);
  for (io::NewPath& file : files) file.publish();
  announce(model, options);
}

}  // namespace headroom::zipformer
