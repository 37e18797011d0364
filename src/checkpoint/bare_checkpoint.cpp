#include "checkpoint/bare_checkpoint.h"

#include "checkpoint/fingerprint.h"
#include "checkpoint/format.h"
#include "comm/heartbeat.h"

namespace headroom::checkpoint {

uint64_t write_bare_checkpoint(const formats::TensorSource& tensors, int64_t parameters,
                               const Settings& config, const data::Tokenizer& tokenizer,
                               const fs::path& folder) {
  const std::map<std::string, formats::Dimensions> shapes = tensors.shapes();
  const auto for_each_entry = [&](const auto& use) {
    for (const auto& tensor : shapes) {
      formats::for_each_chunk(tensor.second, [&](int64_t first, int64_t count) {
        use(fmt::format("{}/{}@{}", format::kWeights, tensor.first, first), tensor.first, first,
            count);
      });
    }
  };
  formats::SafetensorsWriter::Listing listing;
  formats::Metadata metadata = {{"step", "0"}};
  for_each_entry([&](const std::string& entry, const std::string&, int64_t, int64_t count) {
    listing.push_back({entry, {count}});
    metadata[entry] = format::checksum_text<float>({});
  });
  Fingerprint fingerprint;
  io::until_written(folder / format::rank_file(0), [&] {
    fingerprint = {};
    formats::SafetensorsWriter file(folder / format::rank_file(0), listing, metadata);
    for_each_entry(
        [&](const std::string& entry, const std::string& name, int64_t first, int64_t count) {
          const std::vector<float> values = tensors.read(name, first, count);
          metadata[entry] = format::checksum_text<float>(values);
          fingerprint.add(name, first, values);
          file.append(values);
          comm::heartbeat::beat();
        });
    file.finish(metadata);
  });

  write_file(folder / format::kConfigFile, to_yaml(config));
  tokenizer.save(folder);
  format::write_index(folder, {{"format_version", format::kVersionWithoutBase},
                               {"step", 0},
                               {"updates", 0},
                               {"skipped_seconds", 0},
                               {"data_fingerprint", 0},
                               {"ranks", 1},
                               {"parameters", parameters},
                               {"init_fingerprint", fingerprint.value()},
                               {"tensors", shapes}});
  return fingerprint.value();
}

}  // namespace headroom::checkpoint
