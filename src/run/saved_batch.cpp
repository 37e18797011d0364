#include "run/saved_batch.h"

#include "formats/json_file.h"
#include "formats/safetensors.h"

namespace headroom::run {

void save_batch(const fs::path& path, const nn::MicroBatch& batch) {
  formats::SafetensorsWriter::Listing listing;
  Json description = {{"format_version", 1}, {"group_sizes", batch.group_sizes}};
  for (const data::Utterance* utterance : batch.utterances) {
    const bool has_samples = !utterance->samples.empty();
    if (has_samples) {
      listing.push_back(
          {fmt::format("samples.{}", listing.size()), {std::ssize(utterance->samples)}});
    } else {
      listing.push_back({fmt::format("features.{}", listing.size()),
                         {utterance->frames, std::ssize(utterance->features) / utterance->frames}});
    }
    description["utterances"].push_back({{"id", utterance->id},
                                         {"text", utterance->text},
                                         {"tokens", utterance->tokens},
                                         {"seconds", utterance->seconds},
                                         {"key", utterance->key.state}});
    if (!utterance->language.empty())
      description["utterances"].back()["lang"] = utterance->language;
    if (has_samples)
      description["utterances"].back().update(
          {{"frames", utterance->frames}, {"dither", utterance->dither.state}});
  }
  const formats::Metadata metadata = {{"batch", to_text(description)}};
  io::until_written(
      path,
      [&] {
        formats::SafetensorsWriter file(path, listing, metadata);
        for (const data::Utterance* utterance : batch.utterances)
          file.append(utterance->samples.empty() ? utterance->features : utterance->samples);
        file.finish(metadata);
      },
      io::Patience::kBrief);
}

data::Batch load_batch(const fs::path& path) {
  const formats::SafetensorsReader file(path);
  data::Batch batch;
  try {
    const Json description = Json::parse(file.metadata().at("batch"));
    description.at("group_sizes").get_to(batch.group_sizes);
    for (const Json& entry : description.at("utterances")) {
      const size_t index = batch.utterances.size();
      data::Utterance& utterance =
          batch.utterances.emplace_back(data::Utterance{.id = entry.at("id"),
                                                        .text = entry.at("text"),
                                                        .tokens = entry.at("tokens"),
                                                        .seconds = entry.at("seconds"),
                                                        .key = {entry.at("key")},
                                                        .language = entry.value("lang", "")});
      if (entry.contains("dither")) {
        utterance.samples = file.read(fmt::format("samples.{}", index));
        utterance.frames = entry.at("frames");
        utterance.dither = {entry.at("dither")};
      } else {
        const std::string name = fmt::format("features.{}", index);
        utterance.features = file.read(name);
        utterance.frames = static_cast<int>(file.entry(name).shape.at(0));
      }
    }
  } catch (const IoError&) {
    throw;
  } catch (const std::exception& error) {
    refuse("{}: this is no whole saved batch ({}). Replay another incident.", path.string(),
           error.what());
  }
  return batch;
}

}  // namespace headroom::run
