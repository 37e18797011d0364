#include "data/text/tokenizer.h"

#include "base/unicode.h"
#include "data/prepare/tokenizer_training.h"
#include "data/text/byte_level.h"
#include "data/text/characters.h"
#include "data/text/letters.h"
#include "data/text/sentence_piece.h"
#include "data/text/sentence_piece_file.h"
#include "formats/json.h"
#include "tests/unit/data/dataset.h"

namespace headroom::data {
namespace {

using Json = nlohmann::json;
using Kind = TokenizerConfig::Kind;
using Tokens = std::vector<int32_t>;
using test::refusal_of;
using testing::AllOf;
using testing::HasSubstr;

TEST(Unicode, TextIsComposedAndItsSpacesSqueezed) {
  EXPECT_EQ(normalize_text(" \tcafe\u0301\u00A0 au\r\nlait "), "café au lait");
  EXPECT_EQ(normalize_text("\u0B95\u0BC6\u0BBE"), "\u0B95\u0BCA");
  EXPECT_EQ(normalize_text("\u06CC\u200C\u062E"), "\u06CC\u200C\u062E");  // Persian needs U+200C.
  EXPECT_EQ(normalize_text(" \n"), "");
}

TEST(Unicode, InvalidBytesBecomeReplacementCharacters) {
  EXPECT_THAT(code_points("a\xFF𝄞\xC3"), testing::ElementsAre(U'a', 0xFFFD, U'𝄞', 0xFFFD));
  EXPECT_FALSE(is_utf8("\xED\xA0\x80"));
}

class Tokenizers : public Dataset {
 protected:
  Corpus corpus_saying(const std::vector<std::string>& texts) {
    std::string manifest;
    for (const std::string& text : texts) {
      manifest += line(R"("duration": 0.01, "text": )" + Json(text).dump());
    }
    return corpus_of(manifest);
  }

  std::unique_ptr<Tokenizer> load(const Json& json) {
    return load_tokenizer(folder.write("tokenizer.json", json.dump()));
  }

  Json bpe = Json::parse(R"({
    "added_tokens": [{"id": 0, "content": "<unk>", "special": true},
                     {"id": 9, "content": "<en>", "special": true},
                     {"id": 10, "content": "<blank>", "special": true}],
    "normalizer": {"type": "Sequence", "normalizers": [
        {"type": "Strip", "strip_left": false, "strip_right": true},
        {"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "▁"}]},
    "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"},
    "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true,
              "vocab": {"<unk>": 0, "▁": 1, "a": 2, "b": 3, "▁a": 4, "ab": 5, "▁ab": 6,
                        "<0xC3>": 7, "<0xA9>": 8},
              "merges": ["a b", ["▁", "a"], "▁a b"]}})");
};

TEST_F(Tokenizers, EveryKindIsRepeatableAndSurvivesSaving) {
  const std::vector<std::string> texts = {"the cat sat on the mat", "", "naïve ﬁ ½ வணக்கம்",
                                          "the rat", std::string(5000, 'o') + " z"};
  const Corpus corpus = corpus_saying(texts);
  for (const Kind kind : {Kind::kCharacter, Kind::kUnigram, Kind::kBpe}) {
    testing::internal::CaptureStderr();
    const auto trained = train_tokenizer({.kind = kind}, corpus);
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    const fs::path saved = folder / std::to_string(static_cast<int>(kind));
    train_tokenizer({.kind = kind}, corpus)->save(saved);
    const auto loaded = train_tokenizer({.path = saved}, corpus);
    EXPECT_EQ(loaded->size(), trained->size());
    EXPECT_LT(trained->size(), 1024);
    for (const std::string& text : texts) {
      Tokens tokens = trained->encode(text);
      EXPECT_EQ(loaded->encode(text), tokens);
      tokens.push_back(trained->size());
      EXPECT_EQ(loaded->decode(tokens), text);
    }
    EXPECT_THAT(trained->encode("Q"), testing::Contains(trained->unknown_id()));
  }
}

TEST_F(Tokenizers, TheVocabularyMustHoldTheAlphabet) {
  const Corpus corpus = corpus_saying({"abc", "abd", "abc"});
  for (const Kind kind : {Kind::kUnigram, Kind::kBpe}) {
    EXPECT_EQ(train_tokenizer({kind, 6}, corpus)->size(), 6);
    EXPECT_THAT(refusal_of([&] { train_tokenizer({kind, 5}, corpus); }), HasSubstr("need 6"));
  }
}

TEST_F(Tokenizers, TranscriptsThatAreAllEmptyAreRefused) {
  const Corpus empty = corpus_saying({"", " "});
  EXPECT_THAT(refusal_of([&] { train_tokenizer({}, empty); }), HasSubstr("every transcript"));
  EXPECT_THAT(refusal_of([&] { require_transcripts(empty); }), HasSubstr("every transcript"));
  EXPECT_NO_THROW(require_transcripts(corpus_saying({"", "a"})));
}

TEST_F(Tokenizers, RareUnknownCharactersWarnAndCommonOnesRefuse) {
  const auto tokenizer = train_tokenizer({}, corpus_saying({"hello world"}));
  const Corpus rare = corpus_saying({"hello world", "hello world", "héllo world"});
  testing::internal::CaptureStderr();
  report_unknown_characters(*tokenizer, rare);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("'é' (U+00E9) x1"));
  EXPECT_THAT(refusal_of([&] { report_unknown_characters(*tokenizer, corpus_saying({"HELLO"})); }),
              AllOf(HasSubstr("100%"), HasSubstr("'L' (U+004C) x2")));
}

TEST(Unicode, CaseFollowsAWordsContext) {
  EXPECT_EQ(in_lower_case("ΟΔΟΣ ΣΟΦΙΑ"), "οδος σοφια");
  EXPECT_EQ(in_upper_case("straße"), "STRASSE");
}

TEST_F(Tokenizers, ACharacterThatIsKnownIsNotRespelt) {
  // NFC makes the Greek question mark a semicolon.
  const auto tokenizer = character_tokenizer({U' ', U';', U'\u037E'});
  EXPECT_EQ(tokenizer->encode(";x").front(), tokenizer->encode(";").front());
}

TEST_F(Tokenizers, TextMeetsTheVocabularyInItsOwnForm) {
  // Hangul as jamo, and a Devanagari letter with its nukta as one character, which NFC parts.
  const std::string text = normalize_text("\u1102\u1161 \u0958");
  const Corpus corpus = corpus_saying({text});
  std::vector<std::unique_ptr<Tokenizer>> all;
  all.push_back(character_tokenizer({U' ', U'\u0958', U'\u1102', U'\u1161'}));
  all.push_back(character_tokenizer({U' ', U'\u0958', U'\u1102', U'\u1161'}, false));
  all.push_back(
      letter_tokenizer({{"<pad>", "<unk>", "|", "\u0958", "\u1102", "\u1161"}, 0, 1}, ""));
  all.push_back(train_sentence_piece({.kind = TokenizerConfig::Kind::kBpe, .vocabulary = 6},
                                     {"\u1102\u1161 \u0958"}));
  for (const auto& tokenizer : all) {
    EXPECT_EQ(tokenizer->decode(tokenizer->encode(text)), text);
    EXPECT_NO_THROW(report_unknown_characters(*tokenizer, corpus));
  }
}

TEST_F(Tokenizers, ACharacterOfALongerPieceIsLackedOnlyElsewhere) {
  const auto tokenizer =
      letter_tokenizer({{"<pad>", "<unk>", "|", "tʃ", "a", "", "[noise]"}, 0, 1}, "");
  UnknownCharacters unknown(*tokenizer);
  unknown.add("tʃa [noise]");
  EXPECT_EQ(unknown.total(), 0);
  unknown.add("tʃa ʃa");
  EXPECT_EQ(describe(unknown.sorted()), "'ʃ' (U+0283) x1");
  EXPECT_EQ(tokenizer->decode(std::vector{3, 4}), "a⁇");  // No piece has the second id.
}

TEST_F(Tokenizers, ByteLevelBpeGivesTheTextAndSurvivesSaving) {
  // The bytes of 你 and of 好, as icefall spells them.
  auto pieces = train_sentence_piece({.kind = TokenizerConfig::Kind::kBpe, .vocabulary = 16},
                                     {"ƋţŅ ƌŋţ OK", "ƌŋţ ƋţŅ"});
  ASSERT_TRUE(has_byte_level_pieces(*pieces));
  const std::vector<int32_t> tokens = pieces->encode("ƋţŅ ƌŋţ OK");
  byte_level_tokenizer(std::move(pieces))->save(folder / "saved");
  const auto tokenizer = load_tokenizer(folder / "saved");
  EXPECT_EQ(tokenizer->encode("你好 OK"), tokens);
  EXPECT_EQ(tokenizer->decode(tokens), "你 好 OK");
  EXPECT_FALSE(has_byte_level_pieces(*train_sentence_piece(
      {.kind = TokenizerConfig::Kind::kBpe, .vocabulary = 40}, {"šī meitene dzīvo rīgā", "žēl"})));
}

TEST_F(Tokenizers, HuggingFaceBpeMergesByRank) {
  load(bpe)->save(folder / "saved");
  const auto tokenizer = load_tokenizer(folder / "saved");
  EXPECT_EQ(tokenizer->size(), 10);
  EXPECT_EQ(tokenizer->encode("ab aab"), (Tokens{1, 5, 4, 5}));
  EXPECT_EQ(tokenizer->encode("aéxyb"), (Tokens{4, 7, 8, 0, 3}));
  EXPECT_EQ(tokenizer->encode("<en>a"), (Tokens{9, 4}));
  EXPECT_EQ(tokenizer->encode(""), Tokens{});
  EXPECT_EQ(tokenizer->decode(Tokens{9, 6, 10, 4, 7, 8, 0}), "ab aé⁇");
}

TEST_F(Tokenizers, HuggingFaceUnigramTakesTheLikeliestPieces) {
  Json unigram = bpe;
  unigram["added_tokens"] = Json::parse(R"([{"id": 6, "content": "<pad>", "special": true}])");
  unigram["model"] = Json::parse(R"({"type": "Unigram", "unk_id": 0, "vocab":
      [["<unk>", 0], ["▁", -1], ["a", -1], ["b", -1], ["▁a", -1.5], ["ab", -3]]})");
  const auto tokenizer = load(unigram);
  EXPECT_EQ(tokenizer->size(), 6);
  EXPECT_EQ(tokenizer->encode("ab bxy"), (Tokens{4, 3, 1, 3, 0}));
}

TEST_F(Tokenizers, EveryKindCanBeExtendedAndKeepsItsIds) {
  const Corpus old_corpus = corpus_saying({"ab aab", "b a"});
  std::vector<std::unique_ptr<Tokenizer>> all;
  for (const Kind kind : {Kind::kCharacter, Kind::kUnigram, Kind::kBpe})
    all.push_back(train_tokenizer({.kind = kind}, old_corpus));
  bpe["model"]["byte_fallback"] = false;
  all.push_back(load(bpe));
  bpe["added_tokens"] = Json::parse(R"([{"id": 4, "content": "<pad>", "special": true}])");
  bpe["model"] = Json::parse(R"({"type": "Unigram", "unk_id": 0, "vocab":
      [["<unk>", 0], ["▁", -1], ["a", -1], ["b", -1], ["<pad>", 0]]})");
  all.push_back(load(bpe));
  for (size_t i = 0; i < all.size(); ++i) {
    SCOPED_TRACE(i);
    const std::u32string added = U"ßж";
    all[i]->extended(added)->save(folder / std::to_string(i));
    const auto extended = load_tokenizer(folder / std::to_string(i));
    EXPECT_EQ(extended->size(), all[i]->size() + 2);
    EXPECT_EQ(extended->encode("ab aab"), all[i]->encode("ab aab"));
    EXPECT_EQ(extended->decode(extended->encode("aßb жa")), "aßb жa");
    EXPECT_EQ(extended->piece(all[i]->size()), "ß");
  }
}

TEST_F(Tokenizers, HuggingFaceCharacterMapsAreApplied) {
  // A double-array trie of 256 units that maps "c" to "b", in base64.
  const std::string map =
      "AAQAAAAE" + std::string(520, 'A') + "YwUAAAAAAI" + std::string(832, 'A') + "BiAA==";
  bpe["normalizer"] = {{"type", "Precompiled"}, {"precompiled_charsmap", map}};
  EXPECT_EQ(load(bpe)->encode("ac cé"), (Tokens{1, 5, 1, 3, 7, 8}));
}

TEST_F(Tokenizers, WhatCannotBeUsedIsRefusedByName) {
  const auto why = [&](const char* pointer, const Json& value) {
    Json changed = bpe;
    changed[Json::json_pointer(pointer)] = value;
    return refusal_of([&] { load(changed); });
  };
  EXPECT_THAT(why("/model/type", "WordPiece"), HasSubstr("WordPiece"));
  EXPECT_THAT(why("/model/end_of_word_suffix", "</w>"), HasSubstr("end_of_word_suffix"));
  EXPECT_THAT(why("/normalizer/type", "Lowercase"), HasSubstr("Lowercase"));
  EXPECT_THAT(why("/pre_tokenizer/type", "ByteLevel"), HasSubstr("ByteLevel"));
  EXPECT_THAT(why("/model/vocab/a", 99), HasSubstr("after the blank"));
  EXPECT_THAT(why("/model/vocab", 1), HasSubstr("not a whole"));
  const auto why_file = [](const fs::path& path) {
    return refusal_of([&] { load_tokenizer(path); });
  };
  EXPECT_THAT(why_file(folder / "a.wav"), HasSubstr("SentencePiece"));
  EXPECT_THAT(why_file(folder.write("t.model", "version https://git-lfs.github.com/spec/v1")),
              HasSubstr("Git LFS"));
  std::string damaged = test::contents_of(
      test::source_folder() / "tests/releases/0.1.0/conformer/prepared/tokenizer/tokenizer.model");
  damaged.at(damaged.find("▁") + 1) = '!';
  EXPECT_THAT(why_file(folder.write("t.model", damaged)), HasSubstr("is not UTF-8"));
  const SentencePieceFile with_null{
      .pieces = {{"<unk>", 0, SentencePieceFile::Type::kUnknown}, {std::string("\0a", 2)}}};
  EXPECT_THAT(why_file(folder.write("t.model", with_null.serialize())), HasSubstr("not a whole"));
  EXPECT_THAT(why_file(test::TempFolder().path()), HasSubstr("has no tokenizer.json"));
}

TEST_F(Tokenizers, MatchTransformersOnParakeetCheckpoints) {
  SKIP_WITHOUT_FIXTURES();
  for (const char* name : {"parakeet-ctc", "parakeet-rnnt", "parakeet-tdt"}) {
    const fs::path model = test::fixtures_folder() / "reference/models" / name;
    const auto tokenizer = load_tokenizer(model / "checkpoint");
    EXPECT_EQ(tokenizer->size(), 64);
    const Json expected = Json::parse(test::contents_of(model / "expected.json"));
    for (const Json& utterance : expected.at("utterances")) {
      EXPECT_EQ(tokenizer->encode(utterance["text"].get<std::string>()),
                utterance["token_ids"].get<Tokens>());
      EXPECT_EQ(tokenizer->decode(utterance["greedy_token_ids"].get<Tokens>()),
                utterance["greedy_text"].get<std::string>());
    }
  }
}

}  // namespace
}  // namespace headroom::data
