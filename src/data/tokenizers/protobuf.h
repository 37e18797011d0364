#pragma once

#include "base/protobuf.h"

// SentencePiece takes and gives a model only as a protobuf message, and installs no header for it.
namespace headroom::data::protobuf {

using namespace headroom::protobuf;

// The numbers of the fields of a model, and of its parts.
inline constexpr size_t kPieces = 1, kTrainer = 2, kNormalizer = 3;
inline constexpr size_t kText = 1, kScore = 2, kType = 3;                     // Of a piece.
inline constexpr size_t kModelType = 3, kByteFallback = 35, kUnknownId = 40;  // Of the trainer.
inline constexpr size_t kMap = 2, kAddSpace = 3, kSqueeze = 4,
                        kEscapeSpace = 5;  // Of the normalizer.

}  // namespace headroom::data::protobuf
