#pragma once

#include <optional>

#include "interop/onnx/builder.h"
#include "interop/saved_model.h"

// How sherpa-onnx wants a model's inputs, outputs and metadata.
namespace headroom::interop::onnx {

using Metadata = std::map<std::string, std::string>;

// sherpa-onnx takes each toolkit's models in that toolkit's layout, and with that toolkit's
// features. For samples, it has only the layout of Omnilingual ASR.
enum class Layout { kIcefall, kNemo, kOmnilingual };

struct Options {
  // For a causal model: the chunks of its streams or, if it takes whole utterances, its mask.
  std::optional<nn::Chunking> chunking;
  bool streams = false;
  int64_t most_bytes = formats::kMostOnnxBytes;
};

// What an encoder keeps of the frames before a chunk.
struct Cache {
  std::string scope;  // Empty for the features.
  int64_t frames, width;

  int64_t size() const { return frames * width; }
};

// sherpa-onnx makes a stream's states in shapes of its own, fills them with zeros, and after that
// only hands them back. So the caches simply lie end to end in them.
struct StreamStates {
  struct Slot {
    std::string name;
    Dimensions shape;  // Without the batch.
    int batch_axis;
    std::vector<int> caches;
  };

  Layout layout;
  std::vector<Slot> slots;
  std::string counter;  // The name of the last state, which counts the blocks' frames so far.
  Metadata metadata;
};

// The caches are those of the features, and then those of the encoder in the order of their use.
using MakeStreamStates = StreamStates (*)(const SavedModel& model, nn::Chunking chunking,
                                          const std::vector<Cache>& caches);

// Why sherpa-onnx would compute something else than the model does, or nothing.
std::string why_unserved(const SavedModel& model, Layout layout, const StreamStates* states);

// The same for the features alone.
std::string other_features(const data::FrontEndConfig& own, const data::FrontEndConfig& served);

// Logs what sherpa-onnx must be told, or why it cannot serve the model.
void announce(const SavedModel& model, const std::string& unserved, std::string_view options,
              bool streams = false);

// What any runtime needs to know to feed the model.
Metadata front_end_metadata(const data::FrontEndConfig& front_end);

}  // namespace headroom::interop::onnx
