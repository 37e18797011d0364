#pragma once

#include "interop/fields.h"
#include "interop/tensor_view.h"
#include "nn/config.h"

namespace headroom::interop::nemo {

// How one family of encoders appears in NeMo: its section of the config, and its tensors.
struct EncoderFormat {
  nn::ModelConfig::Family family;
  const char* module;  // The class that the section's `_target_` names.
  void (*read)(const Fields& encoder);
  json (*write)(const nn::ModelConfig& model);
  int (*width)(const nn::ModelConfig& model);
  Aliases tensor_names;
};

const std::vector<EncoderFormat>& encoder_formats();
const EncoderFormat& encoder_format(const nn::ModelConfig& model);

}  // namespace headroom::interop::nemo
