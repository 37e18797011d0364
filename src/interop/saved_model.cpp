#include "interop/saved_model.h"

#include "checkpoint/bare_checkpoint.h"
#include "nn/model.h"

namespace headroom::interop {

uint64_t write_model(const nn::ModelConfig& config, const data::FrontEndConfig& front_end,
                     const data::Tokenizer& tokenizer, const formats::TensorSource& weights,
                     const fs::path& folder) {
  Settings settings = settings_of(config);
  std::erase_if(settings,
                [](const Setting& setting) { return !setting.key.starts_with("model."); });
  for (Setting& setting : settings_of(front_end)) settings.push_back(std::move(setting));
  const int64_t parameters = nn::build_model(config, front_end.mel_bins)->parameters.count();
  return checkpoint::write_bare_checkpoint(weights, parameters, settings, tokenizer, folder);
}

}  // namespace headroom::interop
