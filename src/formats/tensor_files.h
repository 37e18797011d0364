#pragma once

#include "formats/tensor_source.h"

// Writes the tensors of a source in float32, a chunk at a time.
namespace headroom::formats {

// Writes a state dictionary in the format of torch.save.
void write_torch_file(const TensorSource& tensors, const fs::path& path);

// The same under the key "model", in a dictionary that also has these texts.
void write_torch_checkpoint(const TensorSource& tensors,
                            const std::map<std::string, std::string>& texts, const fs::path& path);

// Writes the tensors in the format of Transformers' model.safetensors.
void write_safetensors(const TensorSource& tensors, const fs::path& path);

}  // namespace headroom::formats
