// optimizer_steps FOLDER STEPS_PER_EPOCH [key=value...]: updates the tensors of
// FOLDER/start.safetensors with the gradients `STEP/NAME` of FOLDER/gradients.safetensors, and
// writes the weights after each step to FOLDER/weights.safetensors, for scaled_adam.py.

#include "device/cpu/cpu_device.h"
#include "formats/safetensors.h"
#include "formats/settings.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"

namespace headroom {
namespace {

struct Keys {
  optim::OptimizerConfig optimizer;
  optim::Schedule schedule;

  void declare(Schema& schema) {
    optimizer.declare(schema);
    schedule.declare(schema);
  }
};

void run_steps(const fs::path& folder, double steps_per_epoch, const Keys& keys) {
  const formats::SafetensorsReader start(folder / "start.safetensors");
  const formats::SafetensorsReader gradients(folder / "gradients.safetensors");
  graph::ParameterSet set;
  for (const auto& [name, entry] : start.entries()) set.add(name, {entry.size}, {});

  const auto device = open_cpu(1);
  const auto collectives = comm::open_collectives({}, *device, false);
  const optim::Partition partition(set, nullptr);
  graph::ModelState state(*device, partition.shape(DType::kF32, 0));
  optim::Optimizer optimizer(state, partition, 0, keys.optimizer);
  for (const graph::NamedTensor& tensor : set.parameters())
    device->write<float>(state.weights(tensor.offset), DType::kF32, start.read(tensor.name));

  const int64_t steps = std::ssize(gradients.entries()) / std::ssize(start.entries());
  formats::SafetensorsWriter::Listing listing;
  for (int64_t step = 1; step <= steps; ++step) {
    for (const graph::NamedTensor& tensor : set.parameters())
      listing.push_back({fmt::format("{}/{}", step, tensor.name), {tensor.size}});
  }
  formats::SafetensorsWriter weights(folder / "weights.safetensors", listing, {});
  auto entry = listing.begin();
  for (int64_t step = 1; step <= steps; ++step) {
    for (const graph::NamedTensor& tensor : set.parameters())
      device->write<float>(state.gradients(tensor.offset), DType::kF32,
                           gradients.read(entry++->first));
    const double epochs_done = static_cast<double>(step - 1) / steps_per_epoch;
    optimizer.measure(*collectives);
    optimizer.update(*collectives, keys.schedule.rate(step, steps, 0, epochs_done), 1, 0);
    for (const graph::NamedTensor& tensor : set.parameters())
      weights.append(device->read<float>(state.weights(tensor.offset), DType::kF32, tensor.size));
  }
  weights.finish({});
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  using namespace headroom;
  if (argc < 3) refuse("give a folder and the steps of an epoch.");
  Settings settings;
  for (int i = 3; i < argc; ++i) settings.push_back(parse_override(argv[i]));
  run_steps(argv[1], std::stod(argv[2]), configured<Keys>(settings));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
