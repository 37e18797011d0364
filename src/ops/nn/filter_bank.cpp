#include "ops/nn/filter_bank.h"

#include <algorithm>
#include <bit>

#include "graph/runtime/context.h"

namespace headroom::ops {
namespace {

using graph::Context;
using graph::Sizes;

// The bank's vectors are passed as table tensors, so they are not among these fields.
constexpr auto kFilterBankFields = [](FilterBank& bank, auto visit) {
  visit("window_length", bank.framing.window);
  visit("hop", bank.framing.hop);
  visit("origin", bank.framing.origin);
  visit("as_kaldi", bank.framing.as_kaldi);
  visit("remove_dc", bank.framing.remove_dc);
  visit("preemphasis", bank.framing.preemphasis);
  visit("fft_size", bank.fft_size);
  visit("dither", bank.dither);
  visit("energy_guard", bank.energy_guard);
  visit("least_energy", bank.least_energy);
  visit("deviation_guard", bank.deviation_guard);
};

template <class Number>
Tensor constants(graph::Graph& graph, const std::vector<Number>& values) {
  graph::Table table;
  for (const Number value : values) table.constants.push_back(std::bit_cast<int32_t>(value));
  return graph.table(graph.batch_axis(graph::AffineLength{.offset = std::ssize(values)}),
                     std::move(table));
}

class FilterBankOp final : public graph::Op {
 public:
  explicit FilterBankOp(graph::Node& node)
      : bank_(node.arguments.read_fields<FilterBank>(kFilterBankFields)),
        normalizes_(node.get<bool>("normalizes")),
        across_features_(node.get<bool>("across_features")),
        samples_(node.input("samples")),
        clips_(node.input("clips")),
        window_(node.input("window")),
        first_bins_(node.input("first_bins")),
        starts_(node.input("starts")),
        weights_(node.input("weights")),
        y_(node.result({node.get<graph::Axis>("frames"), node.get<int>("filters"), 1,
                        graph::Element::kFloat})) {}

  void measure_workspace(Carver& memory, const Sizes& sizes, graph::Pass /*pass*/) const override {
    take_workspace(memory, sizes);
  }

  void forward(Context& c) const override {
    const Workspace w = take_workspace(c.workspace(), c.sizes());
    const auto run = [&](const auto& kernel) { c.device().run(w.basis.type, kernel); };
    const auto floats = [&](const Tensor& tensor) { return c.value(tensor).data.as<float>(); };
    const kernels::Ragged frames = c.ragged(y_.axis());
    kernels::Waveforms waveforms{frames, c.offsets(samples_.axis()),
                                 c.value(clips_).data.as<kernels::Clip>(), floats(samples_)};
    if (bank_.dither > 0) {
      run(kernels::Dither{waveforms, bank_.framing.hop, bank_.dither, w.dithered});
      waveforms.samples = w.dithered;
    }
    run(kernels::FourierBasis{floats(window_), bank_.framing.window, bank_.fft_size, w.basis.data});
    const kernels::MelFilters filters{y_.width(), c.integers(first_bins_), c.integers(starts_),
                                      floats(weights_)};
    const auto tile = static_cast<int>(w.frames.rows);
    for (int first = 0; first < frames.rows; first += tile) {
      const int rows = std::min(tile, frames.rows - first);
      run(kernels::CutFrames{waveforms, bank_.framing, first, rows, w.frames.data});
      c.multiply_exactly({w.frames.slice(0, rows), w.basis, w.spectra.slice(0, rows)});
      run(kernels::LogEnergies{filters, w.spectra.data, rows, spectrum_width(), bank_.energy_guard,
                               bank_.least_energy, floats(y_) + int64_t{first} * y_.width()});
    }
    if (!normalizes_) return;
    run(kernels::StandardizeFeatures{frames, y_.width(), across_features_, bank_.deviation_guard,
                                     floats(y_), w.moments});
  }

 private:
  struct Workspace {
    Matrix basis, frames, spectra;
    float* dithered;
    double* moments;
  };

  int spectrum_width() const { return bank_.fft_size + 2; }

  Workspace take_workspace(Carver& memory, const Sizes& sizes) const {
    const DType type = wide(sizes.type());
    const int window = bank_.framing.window;
    const int64_t row_bytes = (window + spectrum_width()) * size_of(type);
    const int64_t rows =
        std::clamp<int64_t>(sizes.platform().tile_bytes / row_bytes, 1, sizes.total(y_.axis()));
    return {memory.take_matrix(window, spectrum_width(), type),
            memory.take_matrix(rows, window, type),
            memory.take_matrix(rows, spectrum_width(), type),
            memory.take_bytes(bank_.dither > 0 ? samples_.shape.bytes(sizes) : 0).as<float>(),
            memory.take(int64_t{2} * sizes.utterances() * y_.width(), DType::kF64).as<double>()};
  }

  FilterBank bank_;
  bool normalizes_, across_features_;
  Tensor samples_, clips_, window_, first_bins_, starts_, weights_, y_;
};

}  // namespace

Tensor filter_bank(Tensor samples, Tensor clips, graph::Axis frames, const FilterBank& bank) {
  graph::Graph& graph = *samples.graph;
  const graph::Arguments arguments = {
      {"samples", samples},
      {"clips", clips},
      {"frames", frames},
      {"window", constants(graph, bank.window)},
      {"first_bins", constants(graph, bank.first_bins)},
      {"starts", constants(graph, bank.starts)},
      {"weights", constants(graph, bank.weights)},
      {"filters", static_cast<int>(bank.first_bins.size())},
      {"normalizes", bank.normalization != FilterBank::Normalization::kNone},
      {"across_features", bank.normalization == FilterBank::Normalization::kAllFeatures}};
  return graph.add<FilterBankOp>("filter bank", arguments.with_fields(bank, kFilterBankFields));
}

}  // namespace headroom::ops
