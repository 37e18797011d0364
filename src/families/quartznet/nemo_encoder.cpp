#include "families/quartznet/nemo_encoder.h"

#include <numeric>

#include "families/quartznet/family.h"

namespace headroom::quartznet {
namespace {

using interop::Fields;
using nlohmann::json;
using nn::ModelConfig;

json quartznet_blocks(const Config& c, double dropout) {
  json blocks = json::array();
  const size_t last = c.channels.size() - 1;
  for (size_t kind = 0; kind <= last; ++kind) {
    const bool residual = kind > 0 && kind < last - 1;
    const json block = {
        {"filters", c.channels[kind]},      {"kernel", {c.taps[kind]}},
        {"stride", {kind == 0 ? 2 : 1}},    {"dilation", {kind == last - 1 ? 2 : 1}},
        {"repeat", residual ? c.units : 1}, {"residual", residual},
        {"separable", kind != last},        {"dropout", dropout}};
    blocks.insert(blocks.end(), residual ? c.copies : 1, block);
  }
  return blocks;
}

// NeMo lists every block separately. Runs of equal residual blocks are folded into `copies`.
Config quartznet_sizes(const Fields& encoder) {
  const json blocks = encoder.get("jasper", json::array());
  if (blocks.size() < 3) encoder.refuse_value("jasper", blocks, "QuartzNet's three blocks or more");
  std::vector<std::pair<int, int>> sizes;
  for (size_t index = 0; index < blocks.size(); ++index) {
    const Fields block = encoder.item("jasper", index);
    const json kernel = block.get("kernel", json::array());
    if (kernel.size() != 1 || !kernel[0].is_number())
      block.refuse_value("kernel", kernel, "a list of one number");
    sizes.emplace_back(block.get("filters", 0), kernel[0]);
  }
  const int residual = static_cast<int>(sizes.size()) - 3;
  int copies = residual;
  for (int i = 1; i < residual; ++i) {
    if (sizes[1 + i] != sizes[i]) copies = std::gcd(copies, i);
  }
  Config config{{}, {}, std::max(copies, 1), encoder.item("jasper", 1).get("repeat", 1)};
  for (int i = 0; i<std::ssize(sizes); i += i> 0 && i <= residual ? copies : 1) {
    config.channels.push_back(sizes[i].first);
    config.taps.push_back(sizes[i].second);
  }
  return config;
}

void read_quartznet(const Fields& encoder) {
  const Config config = quartznet_sizes(encoder);
  const double dropout = encoder.item("jasper", 0).get("dropout", 0);
  encoder.set("model.family", "quartznet", "_target_");
  encoder.set("model.quartznet.channels", config.channels, "jasper");
  encoder.set("model.quartznet.taps", config.taps, "jasper");
  encoder.set("model.quartznet.copies", config.copies, "jasper");
  encoder.set("model.quartznet.units", config.units, "jasper");
  encoder.set("model.dropout.encoder", dropout, "jasper");
  encoder.require("activation", "relu");
  encoder.require("normalization_mode", "batch");
  encoder.require("residual_mode", "add");
  encoder.require("frame_splicing", 1);
  encoder.require("quantize", false);
  // Without conv_mask, NeMo names the tensors differently, and its results depend on the padding.
  encoder.require("conv_mask", true);
  encoder.pass_over({"norm_groups", "init_mode"});

  const json expected = quartznet_blocks(config, dropout);
  for (size_t index = 0; index < expected.size(); ++index) {
    const Fields block = encoder.item("jasper", index);
    for (const char* field : {"filters", "kernel", "stride", "dilation", "repeat", "residual"})
      block.require(field, expected[index][field]);
    block.require("separable", expected[index]["separable"], false);
    block.require_to_train("dropout", dropout);
    for (const char* field : {"residual_dense", "se", "stride_last"}) block.require(field, false);
    for (const char* field : {"groups", "kernel_size_factor"}) block.require(field, 1);
    for (const char* field : {"heads", "future_context"}) block.require(field, -1);
    block.require("residual_mode", "add");
    block.pass_over({"se_reduction_ratio", "se_context_size", "se_interpolation_mode"});
    block.refuse_others();
  }
}

json write_quartznet(const ModelConfig& model) {
  return {{"activation", "relu"},
          {"conv_mask", true},
          {"jasper", quartznet_blocks(model.families.as<Family>().config, model.dropout.encoder)}};
}

}  // namespace

interop::nemo::EncoderFormat nemo_encoder() {
  return {
      "quartznet", "ConvASREncoder", read_quartznet, write_quartznet,
      [](const ModelConfig& model) { return model.families.as<Family>().config.channels.back(); }};
}

}  // namespace headroom::quartznet
