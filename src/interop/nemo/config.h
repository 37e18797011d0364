#pragma once

#include "interop/fields.h"
#include "interop/nemo/encoders.h"
#include "interop/saved_model.h"
#include "interop/tensor_view.h"

// NeMo's model_config.yaml, read and written, and the tensors' names that follow from it.
namespace headroom::interop::nemo {

// What the config says of the model.
struct Description {
  nn::ModelConfig model;
  data::FrontEndConfig front_end;
  std::string sentence_piece_file;  // In the archive. Empty if the labels are characters.
  std::vector<std::string> labels;  // This may be empty if there is a SentencePiece model.
  TrainingNotes notes;
};

// Refuses by name an option that headroom does not implement. Leaves the size of the vocabulary 0.
Description read_config(const json& config, const fs::path& file, const Encoders& encoders);
json write_config(const Description& description, const Encoders& encoders);

// What NeMo expects beside a SentencePiece model, though it reads neither.
inline constexpr const char* kWordPiecesFile = "vocab.txt";
inline constexpr const char* kScoresFile = "tokenizer.vocab";

Aliases tensor_names(const nn::ModelConfig& model, const Encoders& encoders);

}  // namespace headroom::interop::nemo
