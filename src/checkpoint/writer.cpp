#include "checkpoint/writer.h"

#include "checkpoint/format.h"
#include "comm/heartbeat.h"
#include "kernels/elements.h"

namespace headroom::checkpoint {

Writer::Writer(int rank, int ranks, const Contents& contents, Settings config, Progress progress)
    : rank_(rank),
      ranks_(ranks),
      contents_(contents),
      config_(std::move(config)),
      progress_(progress),
      updates_(contents.optimizer.updates),
      averaged_(contents.optimizer.averaged),
      loss_scale_(contents.optimizer.loss_scale) {
  if (wide(contents.state.type()) != DType::kF32) throw std::logic_error("checkpoints hold fp32");
  const auto list = [&](const char* slot, const TensorChunk& chunk, Place place) {
    listing_.push_back(
        {fmt::format("{}/{}@{}", slot, chunk.tensor.name, chunk.first), {chunk.count}});
    places_.push_back(place);
  };
  const graph::ParameterSet& set = contents.partition.parameters;
  for (const TensorChunk& chunk : chunks_of(
           set.parameters(), spans_of(contents.partition.trained.slices_of_part(contents.seat)))) {
    for (const auto& [slot, name] : format::kSlots) {
      if (format::is_saved(contents.optimizer, slot))
        list(name, chunk, {contents.optimizer.address(slot, chunk.flat_offset())});
    }
  }
  const FrozenShare& frozen = contents.frozen;
  for (const TensorChunk& chunk : chunks_of(set.parameters(), spans_of(frozen.slices))) {
    list(format::kWeights, chunk,
         frozen.values.empty()
             ? Place{contents.state.weights(chunk.flat_offset())}
             : Place{.host = &frozen.values[graph::place_of(frozen.slices, chunk.flat_offset())]});
  }
  if (rank > 0) return;
  for (const TensorChunk& chunk : chunks_of(set.statistics(), {{0, set.statistics_size()}})) {
    list(format::kWeights, chunk, {contents.state.statistics(chunk.flat_offset())});
    if (averaged_ > 0)
      list(format::kAverage, chunk, {contents.optimizer.average_statistics(chunk.flat_offset())});
  }
  for (const optim::WholeState& whole : contents.optimizer.whole_state()) {
    const graph::NamedTensor named{.name = whole.name};
    list(whole.slot.c_str(), {named, 0, whole.count}, {whole.address});
  }
}

void Writer::copy_to(const Memory& copy) {
  int64_t used = 0;
  for (size_t i = 0; i < listing_.size(); ++i) {
    if (places_[i].host != nullptr) continue;
    const Pointer host = copy.data().plus_bytes(used);
    const int64_t bytes = listing_[i].second.front() * size_of(DType::kF32);
    used += bytes;
    if (used > copy.bytes()) throw std::logic_error("a checkpoint is larger than it was planned");
    contents_.state.device().copy(host, places_[i].device, bytes);
    places_[i].host = host.as<float>();
  }
  contents_.state.device().synchronize();
}

std::span<const float> Writer::values_of(size_t entry, std::vector<float>& buffer) const {
  const auto& [device, host] = places_[entry];
  const int64_t count = listing_[entry].second.front();
  if (host != nullptr) return {host, static_cast<size_t>(count)};
  return buffer = contents_.state.device().read<float>(device, DType::kF32, count);
}

void Writer::write(const fs::path& folder) const {
  make_folder(folder);
  io::until_written(folder / format::rank_file(rank_), [&] { write_slices(folder); });
  if (rank_ == 0) write_small_files(folder);
}

void Writer::write_slices(const fs::path& folder) const {
  formats::Metadata metadata = {{"step", std::to_string(progress_.step)}};
  for (const auto& entry : listing_) metadata[entry.first] = format::checksum_text<float>({});
  formats::SafetensorsWriter file(folder / format::rank_file(rank_), listing_, metadata);
  std::vector<float> buffer;
  for (size_t i = 0; i < listing_.size(); ++i) {
    const std::span<const float> values = values_of(i, buffer);
    metadata[listing_[i].first] = format::checksum_text(values);
    file.append(values);
    comm::heartbeat::beat();
  }
  file.finish(metadata);
}

void Writer::write_small_files(const fs::path& folder) const {
  write_file(folder / format::kConfigFile, to_yaml(config_));
  contents_.tokenizer.save(folder);
  const graph::ParameterSet& set = contents_.partition.parameters;
  Json index = {{"format_version", set.has_base() ? format::kVersion : format::kVersionWithoutBase},
                {"step", progress_.step},
                {"updates", updates_},
                {"skipped_seconds", progress_.skipped_seconds},
                {"data_fingerprint", progress_.data_fingerprint},
                {"ranks", ranks_},
                {"parameters", set.count()}};
  const Health& health = progress_.health;
  index["health"] = {{"healthy_step", health.healthy_step}, {"suspicion", health.suspicion},
                     {"lowest_level", health.lowest_level}, {"highest_level", health.highest_level},
                     {"window_level", health.window_level}, {"window_steps", health.window_steps}};
  if (averaged_ > 0) index["averaged"] = averaged_;
  if (progress_.init_fingerprint) index["init_fingerprint"] = *progress_.init_fingerprint;
  if (progress_.base_fingerprint) index["base_fingerprint"] = *progress_.base_fingerprint;
  if (loss_scale_.is_dynamic())
    index["loss_scale"] = {{"value", loss_scale_.value()},
                           {"calm_steps", loss_scale_.calm_steps()}};
  for (const auto* tensors : {&set.parameters(), &set.statistics()}) {
    for (const graph::NamedTensor& tensor : *tensors) {
      if (!set.is_in_base(tensor)) index["tensors"][tensor.name] = tensor.shape;
    }
  }
  format::write_index(folder, std::move(index));
}

}  // namespace headroom::checkpoint
