#pragma once

#include "formats/tensor_source.h"

// Writes the tensors of a source in float32, a chunk at a time.
namespace headroom::formats {

// As torch.save writes a state dictionary.
void write_torch_file(const TensorSource& tensors, const fs::path& path);

// As Transformers writes model.safetensors.
void write_safetensors(const TensorSource& tensors, const fs::path& path);

}  // namespace headroom::formats
