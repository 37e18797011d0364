#include "checkpoint/checkpoint.h"

#include "checkpoint/format.h"
#include "comm/heartbeat.h"

namespace headroom::checkpoint {
namespace {

[[noreturn]] void refuse_damaged(const fs::path& path, std::string_view cause) {
  refuse("{}: {}. Restore it, or use an earlier checkpoint.", path.string(), cause);
}

}  // namespace

bool Checkpoint::is_at(const fs::path& folder) { return io::exists(folder / format::kIndexFile); }

Checkpoint::Checkpoint(fs::path folder, Weights weights)
    : folder_(std::move(folder)), weights_(weights) {
  const fs::path index_file = folder_ / format::kIndexFile;
  const int ranks = with_json_file(index_file, "the checkpoint's index", [&](const auto& index) {
    if (const int version = index.at("format_version"); version > format::kVersion) {
      throw NewerFormat(fmt::format(
          "{}: this checkpoint has format {}, and this headroom reads up to {}. Upgrade it.",
          origin(), version, format::kVersion));
    }
    if (index.at("checksum") != format::checksum_of_index(index))
      refuse_damaged(index_file, "its checksum is wrong");
    for (const auto& file : index.at("files").items()) {
      if (file.value() != format::checksum_of_file(folder_ / file.key()))
        refuse_damaged(folder_ / file.key(), "its checksum is wrong");
    }
    progress_ = {index.at("step"), index.at("skipped_seconds"), index.at("data_fingerprint")};
    Health& health = progress_.health = {.healthy_step = progress_.step};
    if (index.contains("health")) {
      const auto& saved = index.at("health");
      health = {saved.at("healthy_step"),  saved.at("suspicion"),    saved.at("lowest_level"),
                saved.at("highest_level"), saved.at("window_level"), saved.at("window_steps")};
    }
    if (index.contains("init_fingerprint"))
      progress_.init_fingerprint = index.at("init_fingerprint").template get<uint64_t>();
    updates_ = index.at("updates");
    averaged_ = index.value("averaged", int64_t{0});
    if (index.contains("loss_scale")) {
      loss_scale_ = index.at("loss_scale").at("value");
      calm_steps_ = index.at("loss_scale").at("calm_steps");
    }
    index.at("tensors").get_to(shapes_);
    return index.at("ranks").template get<int>();
  });
  for (int rank = 0; rank < ranks; ++rank) {
    const formats::SafetensorsReader& file = files_.emplace_back(folder_ / format::rank_file(rank));
    const formats::Metadata& metadata = file.metadata();
    if (!metadata.contains("step") || metadata.at("step") != std::to_string(progress_.step))
      refuse_damaged(file.path(), "it is from another checkpoint");
    for (const auto& entry : file.entries()) {
      const std::string& name = entry.first;
      const size_t at = name.rfind('@');
      const Stored stored{files_.size() - 1, name};
      if (!chunks_[name.substr(0, at)]
               .emplace(leading_integer(name.c_str() + at + 1), stored)
               .second)
        refuse_damaged(file.path(), "it repeats another rank's chunks");
    }
  }
}

Settings Checkpoint::config() const { return read_settings(folder_ / format::kConfigFile); }

void Checkpoint::verify(int share, int shares) const {
  // A share is a run of consecutive chunks, so that a rank reads few files, each in order.
  int64_t total = 0;
  for (const formats::SafetensorsReader& file : files_) total += std::ssize(file.entries());
  int64_t index = 0;
  for (size_t file = 0; file < files_.size(); ++file) {
    for (const auto& entry : files_[file].entries()) {
      if (index++ * shares / total == share) read_chunk({file, entry.first});
    }
  }
}

std::vector<float> Checkpoint::read_chunk(const Stored& stored) const {
  const formats::SafetensorsReader& file = files_[stored.file];
  std::vector<float> chunk = file.read(stored.entry);
  const auto expected = file.metadata().find(stored.entry);
  if (expected == file.metadata().end() || expected->second != format::checksum_text<float>(chunk))
    refuse_damaged(file.path(), fmt::format("the checksum of {} is wrong", stored.entry));
  comm::heartbeat::beat();
  return chunk;
}

std::vector<float> Checkpoint::read(const std::string& name, int64_t first, int64_t count) const {
  // Frozen tensors have no average.
  const bool has_average =
      averaged_steps() > 0 && chunks_.contains(fmt::format("{}/{}", format::kAverage, name));
  return read_slot(has_average ? format::kAverage : format::kWeights, name, first, count);
}

std::vector<float> Checkpoint::read_slot(const std::string& slot, const std::string& name,
                                         int64_t first, int64_t count) const {
  std::vector<float> values;
  if (const auto chunks = chunks_.find(slot + "/" + name); chunks != chunks_.end()) {
    for (const auto& [start, stored] : chunks->second) {
      const optim::Span part =
          optim::Span{start, files_[stored.file].entry(stored.entry).size}.overlap({first, count});
      if (part.count == 0) continue;
      const std::vector<float> chunk = read_chunk(stored);
      values.insert(values.end(), chunk.begin() + part.first - start,
                    chunk.begin() + part.end() - start);
    }
  }
  if (std::ssize(values) != count)
    refuse_damaged(folder_, fmt::format("a part of {}/{} is missing", slot, name));
  return values;
}

void Checkpoint::load_optimizer(const graph::ParameterSet& parameters,
                                const graph::ModelState& state, optim::Optimizer& optimizer,
                                bool with_average) const {
  optimizer.updates = updates_;
  optimizer.averaged = with_average ? averaged_ : 0;
  if (loss_scale_ > 0) optimizer.loss_scale.restore(loss_scale_, calm_steps_);
  for (const optim::WholeState& whole : optimizer.whole_state()) {
    state.device().write<float>(whole.address, wide(state.type()),
                                read_slot(whole.slot, whole.name, 0, whole.count));
  }
  for (const TensorChunk& chunk : chunks_of(parameters.parameters(), optimizer.owned())) {
    for (const auto& [slot, name] : format::kSlots) {
      if (slot == format::Slot::kMaster || !format::is_saved(optimizer, slot)) continue;
      state.device().write<float>(optimizer.address(slot, chunk.flat_offset()), wide(state.type()),
                                  read_slot(name, chunk.tensor.name, chunk.first, chunk.count));
    }
  }
  if (optimizer.averaged == 0) return;
  for (const TensorChunk& chunk :
       chunks_of(parameters.statistics(), {{0, parameters.statistics_size()}})) {
    state.device().write<float>(
        optimizer.average_statistics(chunk.flat_offset()), wide(state.type()),
        read_slot(format::kAverage, chunk.tensor.name, chunk.first, chunk.count));
  }
}

}  // namespace headroom::checkpoint
