#include "families/all.h"

#include "families/conformer/family.h"
#include "families/quartznet/family.h"
#include "families/wav2vec2/family.h"
#include "families/whisper/family.h"
#include "families/zipformer/family.h"

namespace headroom::families {
namespace {

// Families are listed here, and do not register themselves, because the linker drops the objects of
// a static library that nothing refers to.
std::vector<Entry>& entries() {
  static std::vector<Entry> list = [] {
    std::vector<Entry> built_in;
    built_in.push_back(conformer::entry());
    built_in.push_back(quartznet::entry());
    built_in.push_back(wav2vec2::entry());
    built_in.push_back(zipformer::entry());
    built_in.push_back(whisper::entry());
    return built_in;
  }();
  return list;
}

}  // namespace

const std::vector<Entry>& all() { return entries(); }

bool add(Entry entry) {
  entries().push_back(std::move(entry));
  return true;
}

nn::ModelConfig default_config() {
  nn::ModelConfig config;
  for (const Entry& entry : all()) config.families.add(entry.family->clone());
  return config;
}

nn::ModelConfig import_defaults() {
  nn::ModelConfig config = default_config();
  config.dropout = {};
  return config;
}

const interop::Interchange& interchange_of(const nn::ModelConfig& config) {
  const std::string_view name = config.family().traits().name;
  for (const Entry& entry : all()) {
    if (entry.family->traits().name == name) return entry.interchange;
  }
  throw std::logic_error("the config's family is not in the list");
}

interop::nemo::Encoders nemo_encoders() {
  interop::nemo::Encoders encoders{import_defaults()};
  for (const Entry& entry : all()) {
    if (entry.interchange.nemo_encoder) encoders.formats.push_back(*entry.interchange.nemo_encoder);
  }
  return encoders;
}

}  // namespace headroom::families
