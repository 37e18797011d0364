#include "nn/model.h"

#include <algorithm>

#include "base/text.h"
#include "ops/fusions.h"

namespace headroom::nn {

std::unique_ptr<Network> Model::network(const NetworkOptions& options) const {
  std::unique_ptr<Network> built = build_network(options);
  graph::run_passes(built->graph(), ops::fusions(), options.skipped_passes);
  return built;
}

std::unique_ptr<Model> build_model(const ModelConfig& config, int mel_bins,
                                   graph::ParameterSet::IsFrozen is_frozen) {
  std::unique_ptr<Model> model = config.family().build({config, mel_bins, std::move(is_frozen)});
  model->adapters.check(model->parameters);
  return model;
}

void declare_skipped_passes(Schema& schema, std::vector<std::string>& names) {
  std::vector<std::string> known;
  for (const graph::GraphPass& pass : ops::fusions()) known.emplace_back(pass.name);
  const auto is_pass = [](const std::string& name) {
    return std::ranges::count(ops::fusions(), name, &graph::GraphPass::name) > 0;
  };
  schema.add(
      "skip_passes", names, is_pass, "a list of any of " + join(known, ", "),
      "Fusion passes to leave out, when looking for a fault; results change only by rounding");
}

}  // namespace headroom::nn
