#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/unicode.h"
#include "formats/settings.h"
#include "formats/torch_file.h"
#include "interop/icefall/tokens.h"
#include "interop/nemo/yaml.h"
#include "interop/pickled_config.h"
#include "interop/vocabulary.h"
#include "io/archive.h"
#include "tests/fuzz/parsers.h"

namespace headroom::test {
namespace {

using formats::Pickle;

constexpr int64_t kMostElementsRead = 4096;  // A view may legally repeat one element for ever.
constexpr int kListedTokens = 7;

const std::vector<std::pair<std::string, std::string_view>> kModelFiles = {
    {"model/tokenizer.json", R"({
"added_tokens": [{"id": 0, "content": "<unk>", "special": true}, {"id": 9, "content": "<en>"},
                 {"id": 10, "content": "<blank>", "special": true}],
"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"},
    {"type": "Strip", "strip_left": false, "strip_right": true},
    {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "▁"}]},
"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
"model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": false,
          "vocab": {"<unk>": 0, "▁": 1, "a": 2, "b": 3, "▁a": 4, "ab": 5, "▁ab": 6,
                    "<0xC3>": 7, "<0xA9>": 8},
          "merges": ["a b", ["▁", "a"], "▁a b"]}})"},
    {"model/unigram.json", R"({"added_tokens": [{"id": 4, "content": "<blank>", "special": true}],
"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": true},
"model": {"type": "Unigram", "unk_id": 0,
          "vocab": [["<unk>", 0], ["▁", -2], ["a", -1.5], ["▁ab", -3]]}})"},
    {"model/characters.json", R"({"characters": " abé한", "unknown": false})"},
    {"model/letters.json", R"({"letters": ["<pad>", "<unk>", "|", "A", "", "CH", "e\u0301"],
"blank": 0, "unknown": 1, "word_delimiter": "|", "lower_case": true})"},
    {"model/tokens.txt", "<blk> 0\n<sos/eos> 1\n<unk> 2\n▁a 3\nb 4\n▁ 5\né 6\n#0 7\n"},
    {"model/config.yaml",
     "base: &sizes {width: 8, taps: [3, 5]}\nmodel:\n  <<: *sizes\n  head: 'ctc'\n"
     "  cls: a.B\n  params: {rate: 1.0e-3, path: \"${base.width}\", on: true, none: ~}\n"
     "train.steps: 1_000\n"}};

int read_tensors(const formats::TensorSource& tensors) {
  int read = 0;
  for (const auto& [name, shape] : tensors.shapes()) {
    if (name == "flags") continue;  // The samples have it to show that booleans are refused.

    const int64_t size = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    const int64_t count = std::min(size, kMostElementsRead);
    require(std::ssize(tensors.read(name, size - count, count)) == count, "whole tensors");
    ++read;
  }
  return read;
}

int read_torch_file(const Workbench& bench) {
  const formats::TorchFile file(io::ByteRange(bench.folder() / "model/legacy.pt", "missing"));
  const Pickle::Value* model = file.root().find("model");
  return read_tensors(*file.tensors(model != nullptr ? *model : file.root()));
}

int read_pickle(const Workbench& bench) {
  const Pickle pickle(io::ByteRange(bench.folder() / "model/data.pkl", "missing"));
  const Pickle::Value* config = pickle.root().find("args");
  return static_cast<int>(
      interop::pickled_json(config != nullptr ? *config : pickle.root(), "data.pkl").size());
}

int read_safetensors(const Workbench& bench) {
  const formats::SafetensorsReader file(bench.folder() / "model/model.safetensors");
  for (const auto& [name, entry] : file.entries())
    require(std::ssize(file.read(name)) == entry.size, "whole tensors");
  return static_cast<int>(file.entries().size());
}

int exercise(const data::Tokenizer& tokenizer) {
  std::vector<int32_t> tokens = tokenizer.encode("a ab é <en>한 CH");
  for (const int32_t token : tokens)
    require(token >= 0 && token < tokenizer.size(), "tokens are in the vocabulary");
  for (int32_t id = 0; id <= std::min(tokenizer.size(), 1000); ++id) tokens.push_back(id);
  require(is_utf8(tokenizer.decode(tokens)), "decoding gives text");
  try {
    // What `export` does with it.
    const interop::Vocabulary vocabulary = interop::vocabulary_of(tokenizer);
    if (vocabulary.kind != interop::Vocabulary::Kind::kCharacters) to_sentence_piece(vocabulary);
    require(!to_hugging_face(vocabulary, "<blank>").dump().empty(), "an export has contents");
  } catch (const Error& error) {
    if (error.status() != ExitStatus::kRefused) throw;
  }
  return tokenizer.size();
}

Parser tokenizer_parser(std::string name, const std::string& file,
                        std::vector<std::string> seeds = {}) {
  const auto read = [file](const Workbench& bench) {
    return exercise(*data::load_tokenizer(bench.folder() / file));
  };
  return {std::move(name), read, file, std::move(seeds)};
}

int read_token_list(const Workbench& bench) {
  return exercise(
      *interop::icefall::read_tokens(bench.folder() / "model/tokens.txt", {}, kListedTokens));
}

int read_config(const Workbench& bench) {
  const Settings settings = read_settings(bench.folder() / "model/config.yaml");
  interop::nemo::parse_yaml(bench.contents("model/config.yaml"), "config.yaml");
  return static_cast<int>(settings.size());
}

}  // namespace

std::vector<Parser> model_parsers() {
  return {{"pickle", read_pickle, "model/data.pkl", {"model/protocol-5.pkl"}},
          {"torch_file", read_torch_file, "model/legacy.pt", {"model/zip.pt"}},
          {"safetensors", read_safetensors, "model/model.safetensors"},
          tokenizer_parser("tokenizer_json", "model/tokenizer.json",
                           {"model/unigram.json", "model/characters.json"}),
          tokenizer_parser("letters_json", "model/letters.json"),
          tokenizer_parser("sentence_piece", "model/tokenizer.model"),
          {"token_list", read_token_list, "model/tokens.txt"},
          {"config", read_config, "model/config.yaml"}};
}

void Workbench::add_model_files(const fs::path& repository) const {
  for (const auto& [name, text] : kModelFiles) write(name, text);
  fs::copy(repository / "tests/unit/interop/samples", folder() / "model");
  fs::copy(repository / "tests/releases/0.1.0/conformer/prepared/tokenizer", folder() / "model");
  for (const auto& [zip, pickle] : {std::pair{"zip", "data"}, {"protocol-5", "protocol-5"}}) {
    const io::Archive archive(io::ByteRange(folder() / fmt::format("model/{}.pt", zip), "missing"));
    write(fmt::format("model/{}.pkl", pickle),
          archive.open(*archive.find(fmt::format("{}/data.pkl", zip))).contents());
  }
  const std::string header =
      R"({"__metadata__": {"format": "pt"}, "a": {"dtype": "F32", "shape": [2, 1], )"
      R"("data_offsets": [0, 8]}, "b": {"dtype": "BF16", "shape": [], "data_offsets": [8, 10]}})";
  const uint64_t length = header.size();
  write("model/model.safetensors",
        std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + "0123456789");
}

}  // namespace headroom::test
