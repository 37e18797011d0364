#pragma once

#include <functional>
#include <optional>

#include "nn/encoder.h"
#include "nn/model.h"
#include "nn/transducer.h"

namespace headroom::nn {

// A family keeps the name and the shape that the CTC head has in its own toolkit.
struct CtcHeadStyle {
  std::string name = "ctc_head";
  bool is_convolution = true;  // Its weight has a third dimension, of size 1.
  bool has_dropout = false;    // Its input gets model.dropout.head.
};

// An encoder with a transducer, a CTC head, or both. The blank is the last token.
class Recognizer final : public Model {
 public:
  using MakeEncoder = std::function<std::unique_ptr<Encoder>(const Module& root)>;

  Recognizer(const ModelSpec& spec, const MakeEncoder& make_encoder, CtcHeadStyle style = {});

  int width() const override { return encoder_->width(); }
  std::vector<std::string> head_modules() const override;

  // What a search reads in each frame: the CTC head's logits, or the encoder's side of the joint
  // network.
  Tensor search_input(Tensor features, const Mode& mode, bool use_ctc) const;
  const std::optional<Transducer>& transducer() const { return transducer_; }

 private:
  class HeadsNetwork;

  std::unique_ptr<Network> build_network(const NetworkOptions& options) const override;
  Tensor ctc_logits(Tensor encoded, const Mode& mode) const;

  CtcHeadStyle style_;
  std::unique_ptr<Encoder> encoder_;
  size_t encoder_tensors_;
  std::optional<Transducer> transducer_;
  std::unique_ptr<Linear> ctc_head_;
};

}  // namespace headroom::nn
