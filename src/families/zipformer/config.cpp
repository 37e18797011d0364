#include "families/zipformer/config.h"

#include "base/error.h"

namespace headroom::zipformer {

void Config::declare(Schema& schema) {
  constexpr Range kStackWidth = {4, 16384}, kHeadWidth = {1, 1024};
  const std::string key = "model.zipformer.";
  schema.add(key + "factors", factors, {1, 32},
             "For each stack, the frames that it takes as one. The lists below go with this one");
  schema.add(key + "layers", layers, {1, 64}, "Layers in each stack");
  schema.add(key + "widths", widths, kStackWidth, "Channels of each stack");
  schema.add(key + "unmasked_widths", unmasked_widths, kStackWidth,
             "The channels of each stack that training never sets to zero");
  schema.add(
      key + "feed_forward", feed_forward, kStackWidth,
      "Hidden width of a layer's second feed-forward part; the others have 3/4 and 5/4 of it");
  schema.add(key + "heads", heads, {1, 256}, "Attention heads");
  schema.add(key + "taps", taps, {1, 255}, "Taps of the depthwise convolutions");
  schema.add(key + "key_width", key_width, kHeadWidth, "Width of a head's queries and keys");
  schema.add(key + "value_width", value_width, kHeadWidth, "Width of a head's values");
  schema.add(key + "position_width", position_width, kHeadWidth,
             "Width of a head's position queries");
  schema.add(key + "encoding_width", encoding_width, {2, 1024},
             "Width of the relative positions' code");
  schema.add(key + "front_channels", front_channels, {1, 1024},
             "Channels of the first three convolutions");
  schema.add(key + "causal", causal, "Make a model that streams");
}

void Config::validate() const {
  constexpr int kMostStacks = 32;
  if (stacks() == 0 || stacks() > kMostStacks)
    refuse("model.zipformer.factors lists {} stacks. Give from 1 to {}.", stacks(), kMostStacks);
  for (const auto& [name, list] : {std::pair{"layers", &layers},
                                   {"widths", &widths},
                                   {"unmasked_widths", &unmasked_widths},
                                   {"feed_forward", &feed_forward},
                                   {"heads", &heads},
                                   {"taps", &taps}}) {
    if (list->size() == 1 || list->size() == factors.size()) continue;
    refuse(
        "model.zipformer.{} has {} entries, and model.zipformer.factors {}. Give one for each "
        "stack, or one for all.",
        name, list->size(), stacks());
  }
  for (int index = 0; index < stacks(); ++index) {
    const Stack each = stack(index);
    if (each.taps % 2 == 0) refuse("model.zipformer.taps has {}. Make it odd.", each.taps);
    if (each.unmasked_width <= each.width) continue;
    refuse("model.zipformer.unmasked_widths has {} for a stack of width {}. Make it no larger.",
           each.unmasked_width, each.width);
  }
  if (encoding_width % 2 != 0)
    refuse("model.zipformer.encoding_width is {}. Make it even.", encoding_width);
  if (front_channels.size() != 3)
    refuse("model.zipformer.front_channels must have three entries, as [8, 32, 128].");
}

void Config::spell_out() {
  for (std::vector<int>* list : {&layers, &widths, &unmasked_widths, &feed_forward, &heads, &taps})
    list->resize(factors.size(), list->front());
}

Config::Stack Config::stack(int index) const {
  const auto of = [&](const std::vector<int>& list) { return list[list.size() > 1 ? index : 0]; };
  return {of(factors),      of(layers), of(widths), of(unmasked_widths),
          of(feed_forward), of(heads),  of(taps)};
}

}  // namespace headroom::zipformer
