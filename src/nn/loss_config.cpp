#include "nn/loss_config.h"

namespace headroom::nn {

void LossConfig::declare(Schema& schema) {
  schema.add_choice("loss.reduction", reduction, {"mean_batch", "mean_volume", "mean", "sum"},
                    "Per utterance, per token, the mean of each one's loss per token, or neither");
  schema.add("loss.ctc_weight", ctc_weight, {0, 1}, "CTC's share of a hybrid's loss");
  schema.add("loss.sigma", sigma, {0, 1},
             "TDT's under-normalisation, which favours long durations");
  schema.add("loss.omega", omega, {0, 1}, "Share of utterances on which TDT trains as plain RNN-T");
  schema.add("loss.fastemit", fastemit, {0, 1}, "FastEmit's lambda; it changes only the gradient");
  schema.add("loss.clamp", clamp, {0, 1e6}, "Limit on a transducer logit's gradient; 0 is none");
  schema.add("loss.label_smoothing", label_smoothing, {0, 0.95},
             "The share of an attention decoder's target that goes to all tokens alike");
  schema.add("loss.pruning.range", pruning.range, {0, 1e6},
             "Steps of each frame that a stateless transducer's loss keeps; 0 is the exact loss");
  schema.add(
      "loss.pruning.predictor_share", pruning.predictor_share, {0, 0.99},
      "Of the simple loss's log-probabilities, from the predictor alone: icefall's lm_scale");
  schema.add("loss.pruning.simple_weight", pruning.simple_weight, {0, 1},
             "Of the simple loss after the warm-up; it starts at 1");
  schema.add("loss.pruning.warmup_steps", pruning.warmup_steps, {0, 1e9},
             "In which the pruned loss's weight goes from 0.1 to 1");
  schema.add("loss.consistency.weight", consistency.weight, {0, 100},
             "CR-CTC: of the divergence between two masked views, against CTC's 1; 0 is one view");
  schema.add("loss.consistency.warmup_steps", consistency.warmup_steps, {0, 1e9},
             "In which that weight rises from 0");
}

}  // namespace headroom::nn
