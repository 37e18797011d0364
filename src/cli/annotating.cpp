#include "cli/annotating.h"
#include "io/new_path.h"

namespace headroom::cli {

void WindowedConfig::declare(Schema& schema) {
  inference.declare(schema);
  schema.add("decode.window_seconds", window_seconds, {0, 7200},
             "A longer file is decoded in overlapping windows of this length; 0 suits the model");
}

void WindowedConfig::validate() const {
  if (window_seconds > 0 && window_seconds < 1)
    refuse("decode.window_seconds is {}. Make it at least 1.", window_seconds);
}

// The evaluator cuts audio at its pauses for a model that pads it, which is better than any
// overlap.
double WindowedConfig::window_for(const nn::ModelConfig& model) const {
  if (window_seconds > 0) return window_seconds;
  return model.family().traits().pads_audio ? 600 : 40;
}

ManifestFlags::ManifestFlags(Arguments& arguments) {
  arguments.flags()("out", options::value(&manifest_)->required()->value_name("FILE.jsonl"),
                    "The manifest to write")("ctm", options::value(&ctm_)->value_name("FILE"),
                                             "Also write the words as CTM")(
      "srt", options::value(&srt_)->value_name("FOLDER"),
      "Also write subtitles, a file for each recording");
}

infer::Annotation::Files ManifestFlags::files(const comm::World& world) const {
  world.on_leader([&] {
    if (manifest_.empty()) refuse("--out is empty. Give the path to write to.");
    if (manifest_ == ctm_ || manifest_ == srt_ || (ctm_ == srt_ && !ctm_.empty()))
      refuse("two of --out, --ctm and --srt are the same. Give each a name of its own.");
    for (const std::string& path : {ctm_, srt_}) {
      if (path.empty()) continue;
      infer::require_new(path);
      const io::NewPath refuses_what_cannot_be_written(path, false);
    }
    const auto whole = [](const std::string& path) {
      return (fs::absolute(path) / "").lexically_normal().string();
    };
    if (!srt_.empty() &&
        (whole(manifest_).starts_with(whole(srt_)) || whole(ctm_).starts_with(whole(srt_))))
      refuse("the folder of --srt must hold nothing else. Put --out and --ctm beside it.");
  });
  return {manifest_, ctm_, srt_};
}

Settings deciding(Settings settings) {
  std::erase_if(settings, [](const Setting& setting) {
    const auto in = [&](const char* prefix) { return setting.key.starts_with(prefix); };
    // The contents of the two files count, and not where they lie. Shorter windows are the remedy
    // for a recording that did not fit.
    return setting.key == "data.on_bad" || setting.key == "decode.window_seconds" ||
           setting.key == "decode.lm" || setting.key == "decode.hot_words" ||
           std::ranges::none_of(std::array{"data.", "decode.", "model.", "label.", "align."}, in);
  });
  return settings;
}

}  // namespace headroom::cli
