#include "data/text/byte_bpe.h"

#include "tests/support/files.h"

namespace headroom::data {
namespace {

using testing::ElementsAre;

std::unique_ptr<ByteBpe> learned() {
  return ByteBpe::learn({"the other one", "the theory", "then the end"}, 260,
                        {{"<|end|>"}, {"<|0.00|>", true}});
}

TEST(ByteBpe, MergesTheCommonestPairsWithinWords) {
  const auto tokenizer = learned();
  ASSERT_EQ(tokenizer->size(), 262);
  std::vector<std::string> pieces;
  for (const int32_t id : tokenizer->encode("the the x's")) pieces.push_back(tokenizer->piece(id));
  EXPECT_THAT(pieces, ElementsAre("the", " the", " ", "x", "'", "s"));
}

TEST(ByteBpe, SpellsAnyTextAfterBeingSaved) {
  const test::TempFolder folder;
  learned()->save(folder / "tokenizer");
  const auto tokenizer = load_tokenizer(folder / "tokenizer");
  for (const std::string& text : {std::string("größer, 日本語 😀 the"), std::string(5000, 'e')}) {
    EXPECT_EQ(tokenizer->encode(text), learned()->encode(text));
    EXPECT_EQ(tokenizer->decode(tokenizer->encode(text)), text);
  }
}

TEST(ByteBpe, ATranscriptCanSpellATimestampButNoCommand) {
  const auto tokenizer = learned();
  EXPECT_THAT(tokenizer->encode("<|0.00|>x"), ElementsAre(261, 'x'));
  EXPECT_EQ(tokenizer->decode(tokenizer->encode("a<|end|>")), "a<|end|>");
  EXPECT_EQ(tokenizer->decode(std::vector<int32_t>{261, 'x', 260}), "x");
}

TEST(ByteBpe, HalfACharacterDecodesToValidText) {
  EXPECT_EQ(learned()->decode(std::vector<int32_t>{'a', 0xC3}), "a\uFFFD");
}

}  // namespace
}  // namespace headroom::data
