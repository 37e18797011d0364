#include "tests/integration/cuda/simulated.h"

#include <sstream>

namespace headroom::test {

Finished Simulated::simulate(int ranks, const std::string& settings, const Words& arguments,
                             int seconds) const {
  const std::string variable = fmt::format("HEADROOM_SIM=report={} {}", at("report"), settings);
  // OpenBLAS's idle threads would spin for much of a short run.
  return execute(Words{"env", "OPENBLAS_NUM_THREADS=1", variable} + launcher(ranks) +
                     Words{SIMULATED_PROGRAM} + arguments,
                 seconds);
}

std::vector<Event> Simulated::events(int rank) const {
  std::istringstream lines(contents_of(at(fmt::format("report-{}.tsv", rank))));
  std::vector<Event> all;
  for (Event event; lines >> event.kind >> event.number >> std::ws && getline(lines, event.name);)
    all.push_back(event);
  return all;
}

void Simulated::use_model(const std::string& name) {
  const SmallModel model = small_model(name);
  folder.write("small.yaml", model.config);
  model_overrides_ = model.overrides;
}

Words Simulated::on_gpu(const std::string& run, const Words& overrides) const {
  return training(run) + model_overrides_ + Words{"device=auto", "kernel_tuning=false"} + overrides;
}

std::vector<Json> Simulated::on_cpu(const Words& overrides) const {
  return train(0, "cpu", model_overrides_ + overrides);
}

}  // namespace headroom::test
