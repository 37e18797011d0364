#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/text/sentence_piece.h"
#include "data/text/tokenizer.h"
#include "formats/json.h"

namespace headroom::data {

// A token that follows a tokenizer's pieces of text, and tells a decoder what to do.
struct ControlToken {
  std::string text;
  // A transcript may spell it out, as it may a timestamp. Otherwise such text stays text.
  bool is_written = false;
};

// GPT-2's byte-level BPE, which can spell any text. A piece is bytes, and need not be whole
// characters. Control tokens decode to nothing.
class ByteBpe final : public Tokenizer {
 public:
  static constexpr int kBytes = 256;

  // Whether a tokenizer.json is of this kind.
  static bool describes(const nlohmann::json& file);
  // The contents of a tokenizer.json. `vocabulary` gives each piece of text its id, and the control
  // tokens follow.
  static nlohmann::json file_of(nlohmann::json vocabulary, nlohmann::json merges,
                                const std::vector<ControlToken>& controls);
  // Learns up to `pieces` pieces of text, counting the bytes.
  static std::unique_ptr<ByteBpe> learn(const std::vector<std::string>& sentences, int pieces,
                                        const std::vector<ControlToken>& controls);

  // `file` is `contents`, parsed. `path` is for messages.
  ByteBpe(std::string contents, const nlohmann::json& file, const fs::path& path);
  ByteBpe(const nlohmann::json& file, const fs::path& path) : ByteBpe(file.dump(), file, path) {}

  int size() const override { return static_cast<int>(bytes_.size()); }
  int32_t unknown_id() const override { return -1; }
  std::string piece(int32_t id) const override { return bytes_.at(id); }
  std::unique_ptr<Tokenizer> extended(std::span<const char32_t> characters) const override;
  void save(const fs::path& folder) const override;

  const std::string& contents() const { return contents_; }
  // The id of an added token, or -1.
  int32_t id_of(const std::string& added) const;

 private:
  std::vector<int32_t> split(std::string_view text) const override;
  void split_plain(std::string text, std::vector<int32_t>& tokens) const;
  void read_model(const nlohmann::json& model, const fs::path& path);
  void read_added_tokens(const nlohmann::json& tokens, const fs::path& path);

  std::string contents_;
  std::unordered_map<std::string, int32_t> ids_, added_;
  std::vector<std::string> bytes_;  // What each id decodes to.
  // The added tokens that are matched in text, and their lengths, the longest first.
  std::set<std::string, std::less<>> written_;
  std::set<size_t, std::greater<>> written_lengths_;
  std::string written_starts_;
  bool adds_space_;
  Segment segment_;
};

}  // namespace headroom::data
