#include "interop/onnx/recognizer.h"

#include "base/log.h"
#include "interop/onnx/lowering.h"
#include "interop/onnx/stream_states.h"
#include "interop/onnx/transducer_parts.h"
#include "interop/token_list.h"
#include "io/files.h"
#include "nn/chunk_windows.h"
#include "nn/horizon.h"

namespace headroom::interop::onnx {
namespace {

using data::FrontEndConfig;

Layout layout_for(const SavedModel& model) {
  if (model.config.has_transducer())
    return model.config.is_stateless() ? Layout::kIcefall : Layout::kNemo;
  if (model.front_end.kind == FrontEndConfig::Kind::kWaveform) return Layout::kOmnilingual;
  return model.front_end.kind == FrontEndConfig::Kind::kLogMel ? Layout::kNemo : Layout::kIcefall;
}

// encoder.onnx, or model.onnx for CTC.
class EncoderFile {
 public:
  EncoderFile(const SavedModel& saved, const nn::Recognizer& model, const Options& options,
              MakeStreamStates make_states)
      : saved_(saved), layout_(layout_for(saved)), lowering_(b_, model.parameters, *saved.weights) {
    features_ = graph_.input({graph_.input_axis(), saved.front_end.mel_bins});
    nn::Mode mode{.chunking = options.chunking};
    if (options.streams) {
      windows_ = nn::windows_of(saved.config.streaming(), options.chunking);
      nn::Stream stream(graph_, windows_.streaming, windows_.chunking);
      mode.stream = &stream;
      result_ = model.search_input(features_, mode, false);
      add_for_streams(stream, make_states);
    } else {
      result_ = model.search_input(features_, mode, false);
      add_for_utterances();
    }
    unserved_ = why_unserved(saved, layout_, states_ ? &*states_ : nullptr);
    b_.model.metadata.merge(front_end_metadata(saved.front_end));
    if (unserved_.empty()) b_.model.metadata.merge(sherpa_metadata());
  }

  const OnnxModel& model() const { return b_.model; }
  const std::string& unserved() const { return unserved_; }

  // sherpa-onnx gives icefall's transducers at most one label on a frame. On copies of a frame it
  // goes on until the blank, as a search with a higher limit does.
  int frame_copies() const {
    return saved_.config.is_stateless() ? saved_.config.transducer.max_symbols : 1;
  }

  // The features that come with each chunk. Those before it are in a cache.
  int window_frames() const { return windows_.shift() + std::max(windows_.streaming.lookahead, 0); }

 private:
  bool is_nemo() const { return layout_ == Layout::kNemo; }

  // Returns them as [batch, frames, bins].
  Value add_features(const OnnxModel::Dimension& frames) {
    const int bins = saved_.front_end.mel_bins;
    if (layout_ == Layout::kOmnilingual)
      return unsqueeze(b_.input("x", Type::kFloat, {"N", frames}), {2});
    if (is_nemo())
      return transpose(b_.input("audio_signal", Type::kFloat, {"N", bins, frames}), {0, 2, 1});
    return b_.input("x", Type::kFloat, {"N", frames, bins});
  }

  Value add_lengths(const Value& features) {
    if (layout_ != Layout::kOmnilingual)
      return b_.input(is_nemo() ? "length" : "x_lens", Type::kInt64, {"N"});
    // sherpa-onnx gives no lengths with samples, so this input has a default: all of them.
    const Value given = op("Min", {b_.optional_input("x_lens", kEnd), size_of(features, 1)});
    return op("Expand", {given, size_of(features, 0)});
  }

  // As FrontEnd::normalize.
  Value normalized(const Value& features) {
    const FrontEndConfig& config = saved_.front_end;
    if (config.normalize == FrontEndConfig::Normalization::kNone) return features;
    const bool by_bin = config.normalize == FrontEndConfig::Normalization::kPerFeature;
    const auto [x, squares, count] =
        centred(lowering_, features, features_.axis(), by_bin ? Dimensions{1} : Dimensions{1, 2});
    if (config.kind == FrontEndConfig::Kind::kWaveform)
      return x / op("Sqrt", {squares / count + b_.real(config.waveform_epsilon)});
    const Value variance = squares / op("Max", {count - b_.real(1), b_.real(1)});
    return x / (op("Sqrt", {variance}) + b_.real(FrontEndConfig::kDeviationGuard));
  }

  // For NeMo's CTC, sherpa-onnx ignores the output's lengths. It divides the number of features by
  // `subsampling_factor` and rounds down, which can drop the last frame. So the metadata states
  // half the factor, and an extra output repeats each frame to fill the places that this gives.
  bool spreads_frames() const { return is_nemo() && saved_.config.has_ctc() && !states_; }
  int stated_subsampling() const {
    return std::max(saved_.config.subsampling_factor() / (spreads_frames() ? 2 : 1), 1);
  }
  Value spread(const Value& y, const Value& lengths) {
    const auto& input = lowering_.span(features_.axis());
    const Value factor = b_.integer(stated_subsampling());
    const Value frames = unsqueeze(lengths, {1}),
                room = unsqueeze(at_least(input.end / factor, 1), {1});
    const Value source =
        op("Min", {places(input.size / factor) * frames / room, frames - b_.integer(1)});
    return op("GatherND", {y, unsqueeze(at_least(source, 0), {2})}, {{"batch_dims", int64_t{1}}});
  }

  // Lowers the graph and makes its result an output. If `lengths` is given, it makes another.
  void add_result(const std::function<Value()>& lengths) {
    lowering_.run(graph_);
    Value y = lowering_[result_];
    const int width = result_.width();
    const bool is_ctc = saved_.config.has_ctc();
    const std::string name = is_ctc ? "log_probs" : "encoder_out";
    if (is_ctc) y = op("LogSoftmax", {is_nemo() ? y : with_blank_first(y)});
    if (frame_copies() > 1)
      y = reshape(op("Tile", {y, b_.integers({1, 1, frame_copies()})}), {0, -1, width});
    if (spreads_frames())
      b_.output("spread_log_probs", spread(y, lengths()), Type::kFloat, {"N", "T_spread", width});
    if (is_nemo() && !is_ctc) {
      b_.output(name, transpose(y, {0, 2, 1}), Type::kFloat, {"N", width, "T_out"});
    } else {
      b_.output(name, y, Type::kFloat, {"N", "T_out", width});
    }
    if (lengths)
      b_.output(name + "_lens", lengths() * b_.integer(frame_copies()), Type::kInt64, {"N"});
  }

  void add_for_utterances() {
    const Value features = add_features("T");
    lowering_.bind(features_.axis(), {.size = size_of(features, 1), .end = add_lengths(features)});
    lowering_.bind(features_, normalized(features));
    add_result([&] { return lowering_.span(result_.axis()).end; });
  }

  std::vector<Cache> caches() const {
    const nn::Streaming& streaming = windows_.streaming;
    std::vector<Cache> all = {
        {"", int64_t{streaming.margin} * streaming.stride(), saved_.front_end.mel_bins}};
    for (const graph::Node& node : graph_.nodes()) {
      if (node.kind == "with past")
        all.push_back({node.scope, node.get<int>("most"), node.get<int>("columns")});
    }
    return all;
  }

  void add_for_streams(const nn::Stream& stream, MakeStreamStates make_states) {
    const std::vector<Cache> all = caches();
    const StreamStates& states = states_.emplace(make_states(saved_, windows_.chunking, all));
    const int64_t margin = all.front().frames, shift = windows_.shift(),
                  chunk = windows_.chunking.frames;
    const Value own = add_features(window_frames());
    if (is_nemo()) add_lengths(own);  // NeMo's layout has them, though a window is always full.
    const std::vector<Value> values = read_caches(b_, states, all);
    const Value counter = b_.input(states.counter, Type::kInt64, {"N"}),
                earlier = counter / b_.integer(chunk);

    const Value features = concat({values.front(), own}, 1);
    lowering_.states.assign(values.begin() + 1, values.end());
    lowering_.new_states = {slice(features, 1, shift, shift + margin)};
    lowering_.bind(features_, features);
    lowering_.bind(features_.axis(),
                   {.size = b_.integers({margin + window_frames()}),
                    .first = at_least(b_.integer(margin) - earlier * b_.integer(shift), 0)});
    lowering_.bind(stream.earlier_chunks, {.end = earlier});
    lowering_.bind(stream.chunk, {.size = b_.integers({chunk})});
    const auto lengths = [&] {
      return op("Expand", {lowering_.span(result_.axis()).size, size_of(own, 0)});
    };
    add_result(is_nemo() ? std::function(lengths) : nullptr);
    write_caches(b_, states, all, lowering_.new_states);
    b_.output("new_" + states.counter, counter + b_.integer(chunk), Type::kInt64, {"N"});
    b_.model.metadata = {{is_nemo() ? "window_size" : "T", std::to_string(window_frames())},
                         {is_nemo() ? "chunk_shift" : "decode_chunk_len", std::to_string(shift)}};
  }

  Metadata sherpa_metadata() const {
    const nn::ModelConfig& config = saved_.config;
    Metadata metadata = states_ ? states_->metadata : Metadata{};
    if (layout_ == Layout::kOmnilingual) return {{"model_type", "omnilingual-asr"}};
    if (layout_ == Layout::kIcefall) {
      metadata["model_type"] = config.has_ctc() && !states_ ? "zipformer2_ctc" : "zipformer2";
      return metadata;
    }
    metadata.merge(
        Metadata{{"model_type", config.has_ctc() ? "EncDecCTCModelBPE" : "EncDecRNNTBPEModel"},
                 {"vocab_size", std::to_string(config.vocabulary)},
                 {"feat_dim", std::to_string(saved_.front_end.mel_bins)},
                 {"subsampling_factor", std::to_string(stated_subsampling())},
                 {"normalize_type", "NA"}});
    if (config.has_ctc()) return metadata;
    metadata["pred_rnn_layers"] = std::to_string(config.transducer.predictor_layers);
    metadata["pred_hidden"] = std::to_string(config.transducer.predictor_width);
    metadata["url"] = config.has_durations() ? "tdt" : "rnnt";  // sherpa-onnx knows TDT by this.
    return metadata;
  }

  const SavedModel& saved_;
  Layout layout_;
  Builder b_;
  Lowering lowering_;
  graph::Graph graph_;
  graph::Tensor features_, result_;
  nn::ChunkWindows windows_{};          // Only for streams.
  std::optional<StreamStates> states_;  // Only for streams.
  std::string unserved_;
};

std::string sherpa_options(const SavedModel& model, bool streams) {
  if (model.config.has_transducer())
    return "--encoder=encoder.onnx --decoder=decoder.onnx --joiner=joiner.onnx";
  switch (layout_for(model)) {
    case Layout::kIcefall:
      return streams ? "--zipformer2-ctc-model=model.onnx" : "--zipformer-ctc-model=model.onnx";
    case Layout::kNemo: return "--nemo-ctc-model=model.onnx";
    case Layout::kOmnilingual: break;
  }
  return "--omnilingual-asr-model=model.onnx";
}

}  // namespace

void write_recognizer(const SavedModel& model, const Options& options, MakeStreamStates make_states,
                      const fs::path& folder) {
  const std::unique_ptr<const nn::Model> built =
      nn::build_model(model.config, model.front_end.mel_bins);
  const auto& recognizer = dynamic_cast<const nn::Recognizer&>(*built);
  const EncoderFile encoder(model, recognizer, options, make_states);
  formats::write_onnx(encoder.model(),
                      folder / (model.config.has_ctc() ? "model.onnx" : "encoder.onnx"),
                      options.most_bytes);
  if (model.config.has_transducer()) write_transducer_parts(recognizer, *model.weights, folder);
  write_file(folder / "tokens.txt",
             token_list(*model.tokenizer, layout_for(model) == Layout::kNemo ? BlankPlace::kLast
                                                                             : BlankPlace::kFirst));
  if (const int copies = encoder.frame_copies(); copies > 1) {
    log::warn(
        "sherpa-onnx takes one label on a frame, and this model up to {0}, so the encoder gives "
        "each frame {0} times. That keeps the words, but makes sherpa-onnx's times {0} times too "
        "large. --max-symbols 1 keeps the times instead",
        copies);
  }
  std::string flags = sherpa_options(model, options.streams);
  // For NeMo's transducers, sherpa-onnx would otherwise end the mel bins 400 Hz too low.
  if (layout_for(model) == Layout::kNemo) flags += " --high-freq=0";
  if (options.streams) {
    flags += " --left-padding=0";  // The model then hears what headroom's decoding gives it.
    // sherpa-onnx never runs a partial chunk, so silence must fill the last one.
    constexpr double kItsDefault = 0.8, kMargin = 0.1;
    const double padding = encoder.window_frames() * model.front_end.hop_ms() / 1000 + kMargin;
    if (padding > kItsDefault) flags += fmt::format(" --right-padding={:.2f}", padding);
  }
  announce(model, encoder.unserved(), flags, options.streams);
}

}  // namespace headroom::interop::onnx
