#pragma once

#include <memory>

#include "families/whisper/decoder.h"
#include "families/whisper/encoder.h"
#include "nn/model.h"

namespace headroom::whisper {

class Model final : public nn::Model {
 public:
  Model(const nn::ModelSpec& spec, const Config& own, Usage usage);

  int width() const override { return config.encoder.width; }
  const Encoder& encoder() const { return encoder_; }
  const Decoder& decoder() const { return decoder_; }

 private:
  class Network;

  std::unique_ptr<nn::Network> build_network(const nn::NetworkOptions& options) const override;

  Config own_;
  Usage usage_;
  Encoder encoder_;
  Decoder decoder_;
};

}  // namespace headroom::whisper
