#pragma once

#include <vector>

#include "ops/nn/lstm.h"

// Searches that run on the device, in planned memory. They have no gradient. A beam of 1 is greedy.
namespace headroom::ops {

// Each utterance's best hypothesis.
struct SearchResult {
  // Wide [utterances]: the log-probability of the greedy alignment, or of all the alignments of the
  // labels that stayed in the beam.
  Tensor scores;
  Tensor counts;  // Integers [utterances]: the number of labels.
  // Integers on the frames' axis. An utterance's Emissions start at its first row.
  Tensor emissions;
};

// An input that is to be filled with the bytes of a kernels::SearchGuide, whose tables are on the
// device. A search may take one.
Tensor guide_input(graph::Graph& graph);

// `logits` are [frames, tokens].
SearchResult ctc_search(Tensor logits, int blank, int beam, Tensor guide = {});

// Wide: for each frame the blank and then the likeliest `labels`, each as its id and its
// log-probability.
Tensor best_tokens(Tensor logits, int blank, int labels);

// A transducer, apart from its encoder.
struct TransducerNetworks {
  Parameter embedding;  // [tokens, width]. The blank's row starts a sequence.
  std::vector<LstmWeights> layers;
  Parameter projection_weight, projection_bias;
  kernels::Activation activation;
  Parameter output_weight, output_bias;  // [tokens + durations, hidden]
  int blank;
  std::vector<int> durations;  // None for RNN-T.
  // The greedy search emits at most this many labels on a frame. The beam search instead limits the
  // total to this many times the frames so far, a rule that holds for all alignments that it
  // merges.
  int max_symbols;
  // A stateless predictor has no layers, and this convolution if it sees more than one label.
  Parameter context_weight;
  int unknown = -1;

  // Whether to use icefall's modified searches, which treat `unknown` as the blank.
  bool is_modified() const { return layers.empty() && max_symbols == 1; }
};

// `encoder` is the joint network's other input, [frames, hidden]. All utterances take their steps
// together, and the host learns only how many rows the next step has.
//
// With `chunk_frames`, the utterances are chunks of streams, and all but the last chunk of a stream
// have that length. The search must be greedy. It goes on from the chunk before, and gives only the
// new labels.
SearchResult transducer_search(Tensor encoder, const TransducerNetworks& networks, int beam,
                               Tensor guide = {}, int chunk_frames = 0);

}  // namespace headroom::ops
