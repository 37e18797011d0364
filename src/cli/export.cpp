#include <map>

#include "base/log.h"
#include "cli/commands.h"
#include "families/export_model.h"

namespace headroom::cli {

ExitStatus export_model(const comm::World& world, const Words& words) {
  Arguments arguments(
      "export MODEL --format hf|nemo|peft|icefall|onnx --out PATH [--head transducer|ctc] "
      "[--latest]",
      "Writes a Hugging Face folder that Transformers loads, a .nemo file that NeMo restores, a "
      ".pt\n"
      "file for icefall, or a folder of ONNX files that sherpa-onnx serves. All have any adapters\n"
      "merged in; peft writes only the adapters. PATH must be new.\n\n"
      "  headroom export run/best --format nemo --out tuned.nemo");
  std::string format, out, head;
  bool latest = false;
  families::OnnxRequest onnx;
  constexpr int kLongestMs = 600'000;
  arguments.flags()("format", options::value(&format)->required()->value_name("FORMAT"),
                    "The toolkit to write for")(
      "out", options::value(&out)->required()->value_name("PATH"), "The folder or file to make")(
      "head", options::value(&head)->value_name("HEAD"), "Keep only this head of a hybrid")(
      "latest", options::bool_switch(&latest),
      "Take the latest weights, and not the run's average")(
      "chunk-ms", bounded(onnx.chunks.chunk_ms, "chunk-ms", -1, kLongestMs),
      "For onnx: a causal model's chunks; 0 is its first, and -1 whole utterances with no mask")(
      "left-context-ms", bounded(onnx.chunks.left_ms, "left-context-ms", 0, kLongestMs),
      "For onnx: how much a chunk sees before it; 0 is the model's first limit")(
      "offline", options::bool_switch(&onnx.offline),
      "For onnx: a causal model takes whole utterances, under its chunks' mask")(
      "max-symbols", bounded(onnx.max_symbols, "max-symbols", 1, 1000),
      "For onnx: the most labels on a frame, with the stateless predictor");
  if (!arguments.parse(world, words, 1, 1)) return ExitStatus::kDone;
  world.on_leader([&] {
    using families::KeptHead;
    if (!arguments.overrides().empty())
      refuse("export takes no keys, such as {}. Leave them out.", arguments.overrides().front());
    using enum families::Toolkit;
    const std::map<std::string, families::Toolkit> toolkits = {{"hf", kHuggingFace},
                                                               {"nemo", kNemo},
                                                               {"peft", kPeft},
                                                               {"icefall", kIcefall},
                                                               {"onnx", kOnnx}};
    if (!toolkits.contains(format))
      refuse("--format is `{}`. Give hf, nemo, peft, icefall or onnx.", format);
    if (!head.empty() && head != "transducer" && head != "ctc")
      refuse("--head is `{}`. Give transducer or ctc.", head);
    if (format != "onnx" && (onnx.chunks.chunk_ms != 0 || onnx.chunks.left_ms != 0 ||
                             onnx.offline || onnx.max_symbols > 0))
      refuse(
          "--chunk-ms, --left-context-ms, --offline and --max-symbols are for --format onnx. Leave "
          "them out.");
    families::export_model(
        arguments.operands().front(), toolkits.at(format),
        head.empty()    ? KeptHead::kAll
        : head == "ctc" ? KeptHead::kCtc
                        : KeptHead::kTransducer,
        out, latest ? checkpoint::Weights::kLatest : checkpoint::Weights::kAverage, onnx);
    log::info("wrote {}", out);
  });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
