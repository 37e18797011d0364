#include "checkpoint/checkpoint.h"

#include "checkpoint/format.h"
#include "comm/heartbeat.h"

namespace headroom::checkpoint {
namespace {

[[noreturn]] void refuse_file(const fs::path& path, std::string_view cause) {
  refuse("{}: {}. Restore it, or use an earlier checkpoint.", path.string(), cause);
}

}  // namespace

bool Checkpoint::is_at(const fs::path& folder) { return io::exists(folder / format::kIndexFile); }

Checkpoint::Checkpoint(fs::path folder, Weights weights, Share share)
    : folder_(std::move(folder)), weights_(weights), share_(share) {
  const fs::path index_file = folder_ / format::kIndexFile;
  const int ranks = with_json_file(index_file, "the checkpoint's index", [&](const auto& index) {
    if (const int version = index.at("format_version"); version > format::kVersion) {
      throw NewerFormat(fmt::format(
          "{}: this checkpoint has format {}, and this headroom reads up to {}. Upgrade it.",
          origin(), version, format::kVersion));
    }
    if (index.at("checksum") != format::checksum_of_index(index))
      refuse_file(index_file, "its checksum is wrong");
    int turn = 0;
    for (const auto& file : index.at("files").items()) {
      if (turn++ % share_.ranks != share_.rank) continue;
      if (file.value() != format::checksum_of_file(folder_ / file.key()))
        refuse_file(folder_ / file.key(), "its checksum is wrong");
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
    if (index.contains("base_fingerprint"))
      progress_.base_fingerprint = index.at("base_fingerprint").template get<uint64_t>();
    updates_ = index.at("updates");
    averaged_ = index.value("averaged", int64_t{0});
    if (index.contains("loss_scale")) {
      loss_scale_ = index.at("loss_scale").at("value");
      calm_steps_ = index.at("loss_scale").at("calm_steps");
    }
    index.at("tensors").get_to(shapes_);
    return index.at("ranks").template get<int>();
  });
  open_files(ranks);
}

// If there are fewer files than shares, the shares of one file each take a run of its chunks.
void Checkpoint::open_files(int count) {
  if (count < 1) refuse_damaged("its index lists no rank's file");
  for (int rank = share_.rank % count; rank < count; rank += share_.ranks) {
    const formats::SafetensorsReader& file =
        files_.emplace_back(folder_ / format::rank_file(rank), true);
    const formats::Metadata& metadata = file.metadata();
    if (!metadata.contains("step") || metadata.at("step") != std::to_string(progress_.step))
      refuse_file(file.path(), "it is from another checkpoint");
    for (const auto& [entry, stored] : file.entries()) {
      const size_t slash = entry.find('/'), at = entry.rfind('@');
      chunks_.push_back({entry.substr(0, slash), entry.substr(slash + 1, at - slash - 1),
                         leading_integer(entry.c_str() + at + 1), stored.size, files_.size() - 1,
                         entry});
    }
  }
  std::ranges::sort(chunks_, {}, [&](const Chunk& chunk) {
    return std::pair(chunk.file, files_[chunk.file].entry(chunk.entry).position);
  });
  for (size_t index = 0; index < chunks_.size(); ++index) {
    const Chunk& chunk = chunks_[index];
    if (!places_[chunk.slot + "/" + chunk.name].emplace(chunk.first, index).second)
      refuse_file(files_[chunk.file].path(), "it repeats another rank's chunks");
  }
  const size_t sharers = ceil_div(share_.ranks - share_.rank % count, count),
               turn = share_.rank / count;
  own_chunks_ = {chunks_.data() + chunks_.size() * turn / sharers,
                 chunks_.data() + chunks_.size() * (turn + 1) / sharers};
}

void Checkpoint::close_files() {
  own_chunks_ = {};
  places_.clear();
  chunks_.clear();
  files_.clear();
}

void Checkpoint::refuse_damaged(std::string_view cause) const { refuse_file(folder_, cause); }

const Settings& Checkpoint::config() const {
  if (!config_) config_ = read_settings(folder_ / format::kConfigFile);
  return *config_;
}

// Each chunk adds a hash of its end and subtracts one of its start, so that adjacent chunks cancel.
uint64_t Checkpoint::mismatch() const {
  const auto measure = [](const std::string& name, int64_t first, int64_t count) {
    const int64_t end = first + count;
    return checksum(&end, sizeof end, checksum(name)) -
           checksum(&first, sizeof first, checksum(name));
  };
  uint64_t sum = 0;
  for (const Chunk& chunk : own_chunks_) {
    if (chunk.slot == format::kWeights) sum += measure(chunk.name, chunk.first, chunk.count);
  }
  if (share_.rank > 0) return sum;
  for (const auto& [name, shape] : shapes_) sum -= measure(name, 0, formats::element_count(shape));
  return sum;
}

std::vector<float> Checkpoint::read(const Chunk& chunk) const {
  const formats::SafetensorsReader& file = files_[chunk.file];
  std::vector<float> values = file.read(chunk.entry);
  const auto expected = file.metadata().find(chunk.entry);
  if (expected == file.metadata().end() || expected->second != format::checksum_text<float>(values))
    refuse_file(file.path(), fmt::format("the checksum of {} is wrong", chunk.entry));
  comm::heartbeat::beat();
  return values;
}

std::vector<float> Checkpoint::read(const std::string& name, int64_t first, int64_t count) const {
  // Frozen tensors have no average.
  const bool has_average =
      averaged_steps() > 0 && places_.contains(fmt::format("{}/{}", format::kAverage, name));
  return read_slot(has_average ? format::kAverage : format::kWeights, name, first, count);
}

std::vector<float> Checkpoint::read_slot(const std::string& slot, const std::string& name,
                                         int64_t first, int64_t count) const {
  std::vector<float> values;
  if (const auto places = places_.find(slot + "/" + name); places != places_.end()) {
    for (const auto& [start, index] : places->second) {
      const optim::Span part = optim::Span{start, chunks_[index].count}.overlap({first, count});
      if (part.count == 0) continue;
      const std::vector<float> chunk = read(chunks_[index]);
      values.insert(values.end(), chunk.begin() + part.first - start,
                    chunk.begin() + part.end() - start);
    }
  }
  if (std::ssize(values) != count)
    refuse_file(folder_, fmt::format("a part of {}/{} is missing", slot, name));
  return values;
}

void Checkpoint::restore_counters(optim::Optimizer& optimizer, bool with_average) const {
  optimizer.updates = updates_;
  optimizer.averaged = with_average ? averaged_ : 0;
  if (loss_scale_ > 0) optimizer.loss_scale.restore(loss_scale_, calm_steps_);
}

}  // namespace headroom::checkpoint
