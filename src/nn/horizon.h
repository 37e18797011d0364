#pragma once

#include "nn/streaming.h"
#include "ops/attention/attention.h"
#include "ops/nn/past_frames.h"

namespace headroom::nn {

// The axes of a graph that runs on one chunk of some streams at a time.
struct Stream {
  // Takes the graph's next two input axes.
  Stream(graph::Graph& graph, const Streaming& streaming, Chunking size)
      : chunking(size),
        margin(streaming.margin),
        earlier_chunks(graph.input_axis()),
        chunk(graph.input_axis()) {}

  Chunking chunking;
  int margin;
  graph::Axis earlier_chunks;  // Its length is their number, which is the same in all streams.
  graph::Axis chunk;           // In the blocks' frames. Only a stream's last one may be short.
};

// How far an encoder's blocks see in time. On whole utterances, masks limit that. In a stream, the
// blocks get one chunk, and caches have the frames before it. Blocks that look at other frames only
// through this class give the same results both ways.
class Horizon {
 public:
  // A `stream` overrules the masks. It must outlive the horizon.
  Horizon(graph::Graph& graph, graph::MaskChoice masks, const Stream* stream);

  // The same for blocks that take `factor` frames as one.
  Horizon slower(int factor) const;

  // From the frames that a stream's window of features gives, to those of its chunk.
  graph::Tensor chunk_of(graph::Tensor x) const;

  const graph::MaskChoice& chunks() const { return masks_; }
  graph::MaskChoice attention_mask() const {
    return stream_ != nullptr ? graph::MaskChoice{} : masks_;
  }
  // An axis as long as that of the keys, for the table of positions.
  graph::Axis key_frames(graph::Axis frames) const;
  // Keys or values, with all the earlier ones that the frames may see.
  ops::Heads visible(const ops::Heads& heads) const;

  graph::Tensor causal_conv1d(graph::Tensor x, graph::Parameter weight,
                              graph::Parameter bias) const;

 private:
  const kernels::AttentionMask& limits() const { return masks_.masks.front(); }
  ops::Past past(int most) const;

  graph::Graph* graph_;
  graph::MaskChoice masks_;
  const Stream* stream_;
};

}  // namespace headroom::nn
