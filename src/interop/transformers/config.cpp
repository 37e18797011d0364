#include "interop/transformers/config.h"

#include "base/log.h"
#include "base/text.h"
#include "formats/json_file.h"
#include "io/names.h"

namespace headroom::interop {
namespace {

using ReadOptions = std::function<void(const Fields&)>;

bool is_private(std::string_view field) { return field.starts_with('_'); }

Settings read_options(const Fields& fields, Settings& settings, const ReadOptions& read) {
  read(fields);
  const nlohmann::json processor = fields.get("processor_class", "");
  if (processor.is_string() && processor.get<std::string>().ends_with("WithLM"))
    log::warn("headroom decodes without the language model of this {}",
              processor.get<std::string>());
  // headroom pads nothing.
  fields.pass_over({"padding_side", "padding_value", "return_attention_mask"});
  fields.pass_over(is_private);
  fields.refuse_others();
  return settings;
}

// `section` is null for the whole file.
std::optional<Settings> read_options_file(const fs::path& file, const char* section,
                                          const ReadOptions& read) {
  if (!io::exists(file)) return std::nullopt;
  return with_json_file(file, "the front end's config",
                        [&](const json& object) -> std::optional<Settings> {
                          Settings settings;
                          const Fields top(object, file, settings);
                          if (section == nullptr) return read_options(top, settings, read);
                          if (!top.has(section)) return std::nullopt;
                          return read_options(top.section(section), settings, read);
                        });
}

}  // namespace

void close_model_config(const Fields& config) {
  config.require("pruned_heads", json::object());
  // These record how the model was saved, and how Transformers runs it.
  config.pass_over({"model_type", "architectures", "transformers_version", "dtype", "torch_dtype",
                    "name_or_path", "initializer_range", "gradient_checkpointing", "use_cache",
                    "attn_implementation", "chunk_size_feed_forward", "torchscript", "use_bfloat16",
                    "tf_legacy_loss", "return_dict", "output_attentions", "output_hidden_states",
                    "tokenizer_class", "processor_class"});
  // For other kinds of model, or for generating text. Some versions write them all.
  config.pass_over({"id2label", "label2id", "num_labels", "problem_type", "finetuning_task",
                    "prefix", "task_specific_params", "is_decoder", "is_encoder_decoder",
                    "add_cross_attention", "cross_attention_hidden_size", "tie_encoder_decoder",
                    "tie_word_embeddings"});
  config.pass_over({"pad_token_id", "bos_token_id", "eos_token_id", "sep_token_id",
                    "decoder_start_token_id", "forced_bos_token_id", "forced_eos_token_id"});
  config.pass_over({"max_length",
                    "min_length",
                    "do_sample",
                    "early_stopping",
                    "num_beams",
                    "num_beam_groups",
                    "diversity_penalty",
                    "temperature",
                    "top_k",
                    "top_p",
                    "typical_p",
                    "repetition_penalty",
                    "length_penalty",
                    "no_repeat_ngram_size",
                    "encoder_no_repeat_ngram_size",
                    "bad_words_ids",
                    "num_return_sequences",
                    "output_scores",
                    "return_dict_in_generate",
                    "remove_invalid_values",
                    "exponential_decay_length_penalty",
                    "suppress_tokens",
                    "begin_suppress_tokens"});
  config.pass_over(is_private);
  config.refuse_others();
}

fs::path folder_with(const fs::path& folder, std::initializer_list<const char*> files) {
  const auto has_one = [&](const fs::path& place) {
    return std::ranges::any_of(files, [&](const char* file) { return io::exists(place / file); });
  };
  const fs::path own = (fs::absolute(folder) / "").lexically_normal().parent_path();
  const bool is_above = own.filename().native().starts_with("checkpoint") && !has_one(folder) &&
                        has_one(own.parent_path());
  return is_above ? own.parent_path() : folder;
}

std::optional<Settings> read_feature_extractor(const fs::path& model, const ReadOptions& read) {
  const fs::path folder = folder_with(model, {"preprocessor_config.json", "processor_config.json"});
  auto own = read_options_file(folder / "preprocessor_config.json", nullptr, read);
  const auto nested =
      read_options_file(folder / "processor_config.json", "feature_extractor", read);
  if (!own || !nested) return own ? own : nested;
  if (const auto changes = differences(*own, *nested); !changes.empty()) {
    log::warn(
        "{}: headroom follows preprocessor_config.json, but Transformers 5 follows "
        "processor_config.json, which differs in {}",
        folder.string(), join(changes, "; "));
  }
  return own;
}

}  // namespace headroom::interop
