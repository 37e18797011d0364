#include "data/store/store.h"

#include "base/error.h"
#include "base/units.h"
#include "formats/json.h"
#include "io/names.h"

namespace headroom::data {

using OrderedJson = nlohmann::ordered_json;

StoreSummary& StoreSummary::operator+=(const StoreSummary& other) {
  utterances += other.utterances;
  seconds += other.seconds;
  skipped += other.skipped;
  filtered += other.filtered;
  bytes += other.bytes;
  return *this;
}

std::string shard_file(size_t number) { return fmt::format("shard-{:05}.h5", number); }

bool is_store(const fs::path& path) { return io::is_file(path / kCatalogFile); }

void refuse_if_part_of_store(const fs::path& path) {
  if (!is_store(path) && io::look_up(path / kStagingFolder)) {
    refuse(
        "{}: this is not a finished store. Run its `headroom prepare` again, which goes on with "
        "it.",
        path.string());
  }
  if ((path.extension() == ".h5" || path.filename() == kCatalogFile) &&
      is_store(path.parent_path())) {
    refuse("{}: this is only part of a store. Give its folder.", path.string());
  }
}

Catalog read_catalog(const fs::path& store) {
  refuse_if_part_of_store(store);
  if (!is_store(store)) {
    refuse("{}: this is not a finished store: it has no {}. Make one with `headroom prepare`.",
           store.string(), kCatalogFile);
  }
  const fs::path file = store / kCatalogFile;
  try {
    const OrderedJson json = OrderedJson::parse(read_file(file, "the store's catalog", 256 * kMiB));
    if (const int version = json.at("format_version"); version > kStoreVersion) {
      refuse(
          "{}: this store has format version {}, and this headroom reads up to {}. Update "
          "headroom, or remove the store and prepare it again.",
          file.string(), version, kStoreVersion);
    }
    Catalog catalog{.sources = json.at("sources_checksum"),
                    .summary = {.utterances = json.at("utterances"),
                                .seconds = json.at("seconds"),
                                .skipped = json.at("skipped"),
                                .bytes = json.at("bytes")}};
    catalog.summary.filtered = json.value("filtered", int64_t{0});
    catalog.untranscribed = json.value("untranscribed", int64_t{0});
    for (const auto& item : json.at("front_end").items()) {
      catalog.front_end.push_back({.key = item.key(),
                                   .values = {item.value().get<std::string>()},
                                   .origin = file.string()});
    }
    for (const OrderedJson& shard : json.at("shards")) {
      const OrderedJson& entries = shard.at("entries");
      catalog.shards.push_back(
          {shard.at("file"), shard.at("checksum"), {entries.at(0), entries.at(1)}});
    }
    return catalog;
  } catch (const OrderedJson::exception& error) {
    refuse(
        "{}: this catalog is damaged ({}). Copy it again, or remove the store and prepare it "
        "again.",
        file.string(), error.what());
  }
}

void write_catalog(const fs::path& store, const Catalog& catalog) {
  OrderedJson front_end;
  for (const Setting& setting : catalog.front_end) front_end[setting.key] = value_text(setting);
  OrderedJson shards = OrderedJson::array();
  for (const ShardRecord& shard : catalog.shards) {
    shards.push_back({{"file", shard.file},
                      {"checksum", shard.checksum},
                      {"entries", {shard.entries.first, shard.entries.end}}});
  }
  OrderedJson json = {
      {"format_version", kStoreVersion},     {"front_end", front_end},
      {"sources_checksum", catalog.sources}, {"utterances", catalog.summary.utterances},
      {"seconds", catalog.summary.seconds},  {"skipped", catalog.summary.skipped},
      {"bytes", catalog.summary.bytes},      {"shards", shards}};
  if (catalog.summary.filtered > 0) json["filtered"] = catalog.summary.filtered;
  if (catalog.untranscribed > 0) json["untranscribed"] = catalog.untranscribed;
  write_file(store / kCatalogFile, json.dump(2) + "\n");
}

void require_transcribed(const fs::path& store) {
  const Catalog catalog = read_catalog(store);
  if (catalog.untranscribed == 0) return;
  refuse(
      "{}: {} of this store's {} utterances had no transcript in their source. Prepare it again "
      "from one that has them, or use it only as noise or for pre-training.",
      store.string(), catalog.untranscribed, catalog.summary.utterances);
}

Settings stored_settings(const FrontEndConfig& front_end) {
  Settings settings = settings_of(front_end);
  std::erase_if(settings, [&](const Setting& setting) {
    using enum FrontEndConfig::Kind;
    return setting.key == "features.dither" ||
           (front_end.kind != kFbank && setting.key.starts_with("features.fbank.")) ||
           (front_end.kind != kPadded && setting.key == "features.padded_frames") ||
           (front_end.kind != kWaveform && setting.key.starts_with("features.waveform."));
  });
  return settings;
}

std::optional<int> mel_bins_of(const Catalog& catalog) {
  if (catalog.front_end.empty()) return std::nullopt;
  return configured<FrontEndConfig>(catalog.front_end).mel_bins;
}

}  // namespace headroom::data
