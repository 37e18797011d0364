#pragma once

#include "base/portable.h"
#include "base/random.h"

// What a beam search adds to a hypothesis's score for its words: an n-gram model's
// log-probabilities, and a bonus for hot words. It follows a hypothesis byte by byte, so it suits
// any tokenizer.
namespace headroom::kernels {

inline constexpr int32_t kRoot = -1, kNowhere = -2;

// A tree in a hash table. A node's id is its slot, and it is found by its `parent` and its `label`.
// An empty slot has a negative label.
template <class Node>
struct HashedTree {
  const Node* nodes = nullptr;
  int32_t size = 0;

  // The node's slot, or the empty one that it would take.
  HEADROOM_PORTABLE int32_t slot_for(int32_t parent, int32_t label) const {
    const uint64_t hash = RandomKey{static_cast<uint64_t>(parent)}.derive(label).state;
    auto slot = static_cast<int32_t>((hash >> 32) * size >> 32);
    while (nodes[slot].label >= 0 && (nodes[slot].label != label || nodes[slot].parent != parent))
      slot = slot + 1 < size ? slot + 1 : 0;
    return slot;
  }
  HEADROOM_PORTABLE int32_t child(int32_t parent, int32_t label) const {
    const int32_t slot = slot_for(parent, label);
    return nodes[slot].label < 0 ? kNowhere : slot;
  }
};

// Its label is its last word, and its parent is the n-gram of the words before that.
struct Ngram {
  int32_t parent = kRoot, label = -1;
  float log_probability = 0, backoff = 0;  // Natural logarithms.
  int32_t suffix = kRoot;                  // The longest shorter n-gram that it ends in.
};

// Returns the log-probability of a word that has a unigram, and moves `context` past the word.
HEADROOM_PORTABLE float score_word(const HashedTree<Ngram>& ngrams, int32_t& context,
                                   int32_t word) {
  float score = 0;
  int32_t found = kNowhere;
  for (; (found = ngrams.child(context, word)) == kNowhere; context = ngrams.nodes[context].suffix)
    score += ngrams.nodes[context].backoff;
  context = found;
  return score + ngrams.nodes[found].log_probability;
}

// The first bytes of some of the n-gram model's words.
struct Spelling {
  int32_t parent = kRoot, label = -1;
  int32_t word = -1;  // The one that they spell in full, if any.
  // The best unigram score of those words. A hypothesis pays it in advance, or else one in the
  // middle of a word would push out all that have finished theirs.
  float best = 0;
};

// The first bytes of some hot words, each with a space before and after it (Aho and Corasick).
struct HotPrefix {
  int32_t parent = kRoot, label = -1;
  int32_t suffix = kRoot;  // As an Ngram's.
  float lent = 0;          // The bonus so far, which is taken back if the match breaks off.
  float earned = 0;        // The bonus that is kept, since a hot word ends here.
};

struct GuideState {
  int32_t context;
  int32_t spelling;  // kRoot between words, and kNowhere in a word that the model lacks.
  int32_t hot;
  float bias;  // The sum of all that has been added.
};

struct SearchGuide {
  // Token t is spelled by the bytes from piece_starts[t] to piece_starts[t + 1].
  const int32_t* piece_starts;
  const unsigned char* piece_bytes;

  HashedTree<Ngram> ngrams;  // Empty if there is no model.
  HashedTree<Spelling> spellings;
  int32_t first_context, end_word, unknown_word;
  float weight, word_bonus;
  float unknown_penalty;  // For each word that the model lacks, and a quarter of it for each byte.

  HashedTree<HotPrefix> hot_words;  // It may be empty too.

  HEADROOM_PORTABLE GuideState start() const {
    GuideState state{first_context, kRoot, kRoot, 0};
    match_hot_words(state, ' ');
    return state;
  }

  HEADROOM_PORTABLE GuideState after(GuideState state, int token) const {
    for (int i = piece_starts[token]; i < piece_starts[token + 1]; ++i) add(state, piece_bytes[i]);
    return state;
  }

  HEADROOM_PORTABLE float final_bias(GuideState state) const {
    add(state, ' ');
    if (ngrams.size > 0) state.bias += weight * score_word(ngrams, state.context, end_word);
    return state.bias - lent(state.hot);
  }

 private:
  HEADROOM_PORTABLE void add(GuideState& state, int byte) const {
    if (byte == ' ' && state.spelling == kRoot) return;
    match_hot_words(state, byte);
    if (ngrams.size == 0) {
      state.spelling = byte == ' ' ? kRoot : kNowhere;
      return;
    }
    state.bias -= paid_in_advance(state.spelling);
    if (byte == ' ') {
      const int32_t word = state.spelling >= 0 ? spellings.nodes[state.spelling].word : -1;
      const float score = score_word(ngrams, state.context, word >= 0 ? word : unknown_word);
      state.bias += weight * score + word_bonus - (word >= 0 ? 0 : unknown_penalty);
      state.spelling = kRoot;
      return;
    }
    if (state.spelling != kNowhere) state.spelling = spellings.child(state.spelling, byte);
    if (state.spelling == kNowhere) state.bias -= unknown_penalty / 4;
    state.bias += paid_in_advance(state.spelling);
  }

  HEADROOM_PORTABLE float paid_in_advance(int32_t spelling) const {
    if (spelling == kRoot) return 0;
    if (spelling >= 0) return weight * spellings.nodes[spelling].best + word_bonus;
    return weight * ngrams.nodes[ngrams.child(kRoot, unknown_word)].log_probability + word_bonus -
           unknown_penalty;
  }

  HEADROOM_PORTABLE float lent(int32_t node) const {
    return node >= 0 ? hot_words.nodes[node].lent : 0;
  }

  HEADROOM_PORTABLE void match_hot_words(GuideState& state, int byte) const {
    if (hot_words.size == 0) return;
    int32_t from = state.hot, next = kNowhere;
    while ((next = hot_words.child(from, byte)) == kNowhere && from != kRoot)
      from = hot_words.nodes[from].suffix;
    state.bias += lent(next) - lent(state.hot) + (next >= 0 ? hot_words.nodes[next].earned : 0);
    state.hot = next >= 0 ? next : kRoot;
  }
};

}  // namespace headroom::kernels
