#include "nn/recognizer.h"

#include <set>

#include "nn/chunk_windows.h"
#include "nn/horizon.h"
#include "ops/loss/consistency_loss.h"
#include "ops/loss/ctc_loss.h"

namespace headroom::nn {

class Recognizer::HeadsNetwork final : public Network {
 public:
  HeadsNetwork(const Recognizer& model, const NetworkOptions& options) : Network(model, options) {
    const std::optional<NetworkOptions::Search>& search = options.search;
    const bool has_transducer = model.transducer_ && !(search && search->use_ctc);
    const bool has_ctc = model.ctc_head_ && !(search && has_transducer);
    const double ctc_share = !has_transducer ? 1 : has_ctc ? options.loss.ctc_weight : 0;
    const int blank = model.config.vocabulary;

    Mode mode = options.mode;
    std::optional<Stream> stream;
    int chunk_frames = 0;
    if (options.streams) {
      const ChunkWindows windows = windows_of(model.config.streaming(), mode.chunking);
      mode.stream = &stream.emplace(graph(), windows.streaming, windows.chunking);
      chunk_frames = windows.shift() / model.config.subsampling_factor();
    }

    const Tensor encoded = (*model.encoder_)(features(), mode);
    if (has_transducer) {
      const Transducer& transducer = *model.transducer_;
      const Tensor projected = transducer.project(encoded);
      if (options.losses) {
        add_transducer_losses(
            transducer.losses(encoded, projected, history(), options.mode, options.loss),
            1 - ctc_share, options.loss.pruning);
      }
      if (search)
        set_search(projected, transducer.search(projected, search->beam, search->unknown, guide(),
                                                chunk_frames));
    }
    if (has_ctc) {
      const Tensor logits = model.ctc_logits(encoded, options.mode);
      if (options.losses) add_ctc_losses(logits, blank, ctc_share, options.loss.consistency);
      if (!search) return;
      set_search(logits, ops::ctc_search(logits, blank, search->beam, guide()),
                 search->best_labels > 0 ? ops::best_tokens(logits, blank, search->best_labels)
                                         : Tensor{});
    }
  }

 private:
  // The consistency loss comes first, so that its backward pass adds to CTC's gradient in place.
  void add_ctc_losses(Tensor logits, int blank, double share,
                      const ConsistencyConfig& consistency) {
    if (consistency.weight > 0) {
      const auto end = static_cast<double>(consistency.warmup_steps);
      add_loss(ops::consistency_loss(logits), Ramp({{0, 0}, {end, share * consistency.weight}}),
               true);
    }
    add_loss(ops::ctc_loss(logits, history(), blank), share);
  }

  // The pruned loss means little until the simple one has learnt where the paths are.
  void add_transducer_losses(const Transducer::Losses& losses, double share,
                             const PruningConfig& pruning) {
    if (!losses.simple) return add_loss(losses.joint, share);
    const auto warming = [&](double from, double to) {
      return Ramp({{0, share * from}, {static_cast<double>(pruning.warmup_steps), share * to}});
    };
    add_loss(losses.simple, warming(1, pruning.simple_weight));
    add_loss(losses.joint, warming(0.1, 1));
  }
};

Recognizer::Recognizer(const ModelSpec& spec, const MakeEncoder& make_encoder, CtcHeadStyle style)
    : Model(spec),
      style_(std::move(style)),
      encoder_(make_encoder(adaptable_root())),
      encoder_tensors_(parameters.parameters().size()) {
  const Module root(parameters);
  if (config.has_transducer()) transducer_.emplace(root, config, encoder_->width());
  if (!config.has_ctc()) return;
  std::vector<int64_t> shape = {config.vocabulary + 1, encoder_->width()};
  if (style_.is_convolution) shape.push_back(1);
  ctc_head_ = std::make_unique<Linear>(root / style_.name, shape);
}

std::vector<std::string> Recognizer::head_modules() const {
  std::set<std::string> modules;
  for (const graph::NamedTensor& tensor :
       std::span(parameters.parameters()).subspan(encoder_tensors_))
    modules.insert(tensor.name.substr(0, tensor.name.find('.')));
  return {modules.begin(), modules.end()};
}

Tensor Recognizer::ctc_logits(Tensor encoded, const Mode& mode) const {
  const graph::Graph::Scope scope(*encoded.graph, "ctc_head");
  return (*ctc_head_)(ops::dropout(encoded, style_.has_dropout ? mode.dropout.head : 0));
}

Tensor Recognizer::search_input(Tensor features, const Mode& mode, bool use_ctc) const {
  const Tensor encoded = (*encoder_)(features, mode);
  return use_ctc || !transducer_ ? ctc_logits(encoded, mode) : transducer_->project(encoded);
}

std::unique_ptr<Network> Recognizer::build_network(const NetworkOptions& options) const {
  return std::make_unique<HeadsNetwork>(*this, options);
}

}  // namespace headroom::nn
