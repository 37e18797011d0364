#pragma once

#include "interop/fields.h"
#include "interop/tensor_view.h"
#include "nn/config.h"

namespace headroom::interop::nemo {

// How one family's encoder appears in NeMo: its section of the config, and its tensors.
struct EncoderFormat {
  std::string family;  // Its value of model.family.
  const char* module;  // The class that the section's `_target_` names.
  void (*read)(const Fields& encoder);
  json (*write)(const nn::ModelConfig& model);
  int (*width)(const nn::ModelConfig& model);
  Aliases tensor_names;
};

// What the NeMo reader and writer need to know about the model families.
struct Encoders {
  nn::ModelConfig defaults;  // What an imported config is applied to.
  std::vector<EncoderFormat> formats;

  // Returns the format of the model's family, which must have one.
  const EncoderFormat& of(const nn::ModelConfig& model) const;
};

}  // namespace headroom::interop::nemo
