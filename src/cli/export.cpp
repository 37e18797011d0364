#include "families/export_model.h"

#include <map>
#include "base/log.h"
#include "cli/commands.h"

namespace headroom::cli {

ExitStatus export_model(const comm::World& world, const Words& words) {
  Arguments arguments(
      "export MODEL --format hf|nemo|peft --out PATH [--head transducer|ctc] [--latest]",
      "Writes a Hugging Face folder that Transformers loads, or a .nemo file that NeMo restores.\n"
      "Both have any adapters merged in; peft writes only the adapters. PATH must be new.\n\n"
      "  headroom export run/best --format nemo --out tuned.nemo");
  std::string format, out, head;
  bool latest = false;
  arguments.flags()("format", options::value(&format)->required()->value_name("hf|nemo|peft"),
                    "The toolkit to write for")(
      "out", options::value(&out)->required()->value_name("PATH"), "The folder or file to make")(
      "head", options::value(&head)->value_name("HEAD"), "Keep only this head of a hybrid")(
      "latest", options::bool_switch(&latest),
      "Take the latest weights, and not the run's average");
  if (!arguments.parse(world, words, 1, 1)) return ExitStatus::kDone;
  world.on_leader([&] {
    using families::KeptHead;
    if (!arguments.overrides().empty())
      refuse("export takes no keys, such as {}. Leave them out.", arguments.overrides().front());
    using enum families::Toolkit;
    const std::map<std::string, families::Toolkit> toolkits = {
        {"hf", kHuggingFace}, {"nemo", kNemo}, {"peft", kPeft}};
    if (!toolkits.contains(format)) refuse("--format is `{}`. Give hf, nemo or peft.", format);
    if (!head.empty() && head != "transducer" && head != "ctc")
      refuse("--head is `{}`. Give transducer or ctc.", head);
    families::export_model(arguments.operands().front(), toolkits.at(format),
                           head.empty()    ? KeptHead::kAll
                           : head == "ctc" ? KeptHead::kCtc
                                           : KeptHead::kTransducer,
                           out,
                           latest ? checkpoint::Weights::kLatest : checkpoint::Weights::kAverage);
    log::info("wrote {}", out);
  });
  return ExitStatus::kDone;
}

}  // namespace headroom::cli
