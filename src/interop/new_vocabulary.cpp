#include "interop/new_vocabulary.h"

#include "base/log.h"
#include "nn/model.h"

namespace headroom::interop {
namespace {

using formats::Dimensions;
using formats::TensorSource;

constexpr int kNew = -1;

// For each new piece, the id of the old piece that has the same text.
std::vector<int> origins_of(const data::Tokenizer& before, const data::Tokenizer& after) {
  std::map<std::string, int> ids;
  for (int id = 0; id < before.size(); ++id) ids.emplace(before.piece(id), id);
  std::vector<int> origins(after.size(), kNew);
  for (int id = 0; id < after.size(); ++id) {
    const std::string piece = after.piece(id);
    if (id < before.size() && before.piece(id) == piece) {
      origins[id] = id;
    } else if (!piece.empty() && ids.contains(piece)) {
      origins[id] = ids.at(piece);
    }
  }
  return origins;
}

class Refitted final : public TensorSource {
 public:
  Refitted(std::unique_ptr<TensorSource> weights, nn::ModelConfig config, int mel_bins,
           std::vector<int> origins, uint64_t seed)
      : weights_(std::move(weights)),
        old_pieces_(config.vocabulary),
        origins_(std::move(origins)),
        seed_(seed) {
    const auto tensors_for = [&](int64_t pieces) {
      config.vocabulary = static_cast<int>(pieces);
      return nn::build_model(config, mel_bins)->parameters.parameters();
    };
    const std::vector<graph::NamedTensor> wanted = tensors_for(std::ssize(origins_));
    const std::vector<graph::NamedTensor> larger = tensors_for(std::ssize(origins_) + 1);
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i].shape != larger[i].shape) by_piece_.emplace(wanted[i].name, wanted[i]);
    }
  }

  std::string origin() const override { return weights_->origin(); }

  // A tensor whose shape was wrong before is still wrong afterwards, so loading refuses it.
  std::map<std::string, Dimensions> shapes() const override {
    std::map<std::string, Dimensions> all = weights_->shapes();
    for (auto& [name, shape] : all) {
      if (by_piece_.contains(name) && !shape.empty())
        shape.front() += std::ssize(origins_) - old_pieces_;
    }
    return all;
  }

  std::vector<float> read(const std::string& name, int64_t first, int64_t count) const override {
    if (!by_piece_.contains(name)) return weights_->read(name, first, count);
    const std::vector<float> values = refit(by_piece_.at(name));
    return {values.begin() + first, values.begin() + first + count};
  }

 private:
  std::vector<float> refit(const graph::NamedTensor& tensor) const {
    const int64_t rows = tensor.shape.front();
    const int64_t width = tensor.size / rows;
    const int64_t added = std::ssize(origins_) - old_pieces_;
    const std::vector<float> old = weights_->read(tensor.name, 0, (rows - added) * width);
    std::vector<float> mean(width);
    for (int64_t i = 0; i < old_pieces_ * width; ++i)
      mean[i % width] += old[i] / static_cast<float>(old_pieces_);

    const bool is_input = tensor.name.find("embedding") != std::string::npos;
    std::vector<float> values = tensor.initial_values(seed_, 0, tensor.size);
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t from = row < std::ssize(origins_) ? origins_[row] : row - added;
      if (from == kNew && is_input) continue;
      std::copy_n(from == kNew ? mean.data() : &old[from * width], width, &values[row * width]);
    }
    return values;
  }

  std::unique_ptr<TensorSource> weights_;
  int64_t old_pieces_;
  std::vector<int> origins_;
  uint64_t seed_;
  std::map<std::string, graph::NamedTensor> by_piece_;  // Those with a row for each piece.
};

}  // namespace

std::unique_ptr<TensorSource> with_vocabulary(std::unique_ptr<TensorSource> weights,
                                              const nn::ModelConfig& config, int mel_bins,
                                              const data::Tokenizer& before,
                                              const data::Tokenizer& after, uint64_t seed) {
  std::vector<int> origins = origins_of(before, after);
  log::info("the vocabulary goes from {} to {} pieces, of which {} are new", before.size(),
            after.size(), std::count(origins.begin(), origins.end(), kNew));
  return std::make_unique<Refitted>(std::move(weights), config, mel_bins, std::move(origins), seed);
}

}  // namespace headroom::interop
