#include "optim/tensor_scales.h"

#include <cmath>

namespace headroom::optim {
namespace {

// These are icefall's defaults for ScaledAdam.
constexpr int kScalePeriod = 4;  // A tensor's scale is updated once in this many updates.
// The learning rate of scales and one-element tensors, relative to the main learning rate.
constexpr double kScalarRate = 0.1;
constexpr double kLeastRms = 1e-5, kMostRms = 3;
constexpr double kMostGrowth = 0.1;
constexpr float kScalarLimit = 10;

constexpr int kSums = kernels::ProductsByTensor::kSums;

int64_t bytes_of_partials(int tensors, DType type) {
  return size_of(wide(type)) * tensors * kSums * kernels::FlatTensors::kRow;
}

template <class Floats>
WholeState as_floats(std::string slot, std::string name, const Floats& floats) {
  return {std::move(slot),
          std::move(name),
          {const_cast<Floats*>(&floats)},
          sizeof(Floats) / sizeof(float)};
}

}  // namespace

int64_t TensorScales::device_bytes(int tensors, DType type) {
  return TensorTable::bytes(tensors) + bytes_of_partials(tensors, type) +
         tensors * int64_t{sizeof(Products) + sizeof(Step)};
}

int64_t TensorScales::state_size(int tensors) {
  return static_cast<int64_t>((sizeof(MedianClipping) + tensors * sizeof(Scale)) / sizeof(float));
}

TensorScales::TensorScales(Device& device, DType type, const graph::ParameterSet& parameters)
    : device_(device),
      type_(wide(type)),
      table_(device, parameters),
      partials_(device.allocate(bytes_of_partials(table_.count(), type))),
      products_on_device_(device.allocate(table_.count() * int64_t{sizeof(Products)})),
      steps_on_device_(device.allocate(table_.count() * int64_t{sizeof(Step)})),
      products_on_host_(device.allocate_host(products_on_device_.bytes())),
      products_(products_on_host_.data().as<Products>()),
      steps_(table_.count()),
      scales_(table_.count()) {
  device.zero(partials_.data(), partials_.bytes());
}

std::vector<WholeState> TensorScales::state() const {
  std::vector<WholeState> all = {as_floats("clipping", "norms", clipping_)};
  for (int i = 0; i < table_.count(); ++i)
    all.push_back(as_floats("scale", table_[i].name, scales_[i]));
  return all;
}

void TensorScales::measure(Span span, Pointer gradient, Pointer master) {
  device_.run(type_, kernels::ProductsByTensor{tensors(), gradient, master, span.first, span.count,
                                               partials_.data()});
}

void TensorScales::gather_products(comm::Collectives* others) {
  static_assert(sizeof(Products) == kSums * sizeof(float));
  const Pointer sums = products_on_device_.data();
  const int count = kSums * table_.count();
  device_.run(type_, kernels::SumPartials{partials_.data(), sums.as<float>(), count});
  device_.zero(partials_.data(), partials_.bytes());
  if (others != nullptr) {
    others->all_reduce(sums, count, DType::kF32);
    others->wait();
  }
  device_.copy(products_on_host_.data(), sums, products_on_device_.bytes());
}

float TensorScales::measured_rms(int tensor) const {
  return std::sqrt(products_[tensor].weight_squares / static_cast<float>(table_[tensor].size));
}

double TensorScales::update(const Update& update, std::span<const Tuning::Stretch> stretches) {
  // A tensor that was frozen at first (train.freeze_until) counts updates from its own first one.
  const auto for_each_learning = [&](Update own, const auto& visit) {
    int tensor = 0;
    for (const Tuning::Stretch& stretch : stretches) {
      own.number = update.number - stretch.held_updates;
      own.learning_rate = update.learning_rate * stretch.rate_factor;
      for (; tensor < table_.count() && table_[tensor].offset < stretch.span.end(); ++tensor) {
        if (own.number > 0) visit(tensor, own);
      }
    }
  };

  double squares = 0;
  for_each_learning(update, [&](int tensor, const Update& own) {
    if (own.number == 1) scales_[tensor].rms = measured_rms(tensor);
    const double size = table_[tensor].size == 1 ? kScalarRate : scales_[tensor].rms;
    squares += size * size * products_[tensor].gradient_squares;
  });
  Update clipped = update;
  clipped.gradient_scale *= clipping_.factor(update.gradient_scale * std::sqrt(squares),
                                             update.number - 1, update.clipping_scale);

  for_each_learning(clipped,
                    [&](int tensor, const Update& own) { steps_[tensor] = step_of(tensor, own); });
  device_.upload(steps_on_device_.data(), steps_.data(), steps_on_device_.bytes());
  return clipped.gradient_scale;
}

TensorScales::Step TensorScales::step_of(int tensor, const Update& update) {
  if (table_[tensor].size == 1) return {.size = kScalarRate, .limit = kScalarLimit};
  Scale& scale = scales_[tensor];
  const auto slope =
      static_cast<float>(update.gradient_scale * products_[tensor].gradient_by_weights);
  scale.slopes += slope;
  scale.slope_squares += slope * slope;
  double growth = 0;
  if (update.number % kScalePeriod == 0) {
    scale.rms = measured_rms(tensor);
    const double slopes = std::exchange(scale.slopes, 0);
    const double mean_square = std::exchange(scale.slope_squares, 0) / kScalePeriod;
    scale.slope_variance = static_cast<float>(
        std::lerp(mean_square, double{scale.slope_variance}, std::pow(update.beta2, kScalePeriod)));
    const double bias = 1 - std::pow(update.beta2, update.number);
    growth = -kScalarRate * update.learning_rate * std::sqrt(bias) * slopes /
             (std::sqrt(scale.slope_variance) + update.epsilon);
    growth = scale.rms < kLeastRms ? 0
                                   : std::min(std::clamp(growth, -kMostGrowth, kMostGrowth),
                                              kMostRms / scale.rms - 1);
  }
  return {.size = std::max<float>(scale.rms, kLeastRms),
          .growth = static_cast<float>(growth),
          .limit = INFINITY};
}

}  // namespace headroom::optim
