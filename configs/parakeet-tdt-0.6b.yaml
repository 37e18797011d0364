# The architecture of Parakeet-TDT 0.6B v2, from random weights; finetune.yaml starts from published
# ones. NeMo has no file for this model, so the recipe is NeMo's fast-conformer_transducer_bpe.yaml
# with its row for XLarge, and the TDT loss of its fastconformer_hybrid_tdt_ctc_bpe.yaml.
#
# Where it differs:
# - features.mel_bins, model.encoder.biases, model.encoder.conv_biases, model.encoder.scale_input
#   and tokenizer.kind are the published model's.
# - batch.seconds: NeMo's rate is for 2,048 utterances a step, which in LibriSpeech are about 25,000
#   s. Any number of cards can take that, in pieces. With a smaller batch, lower the rate.
# - BatchNorm's statistics are over groups of about 60 s, and in NeMo over one batch of every card.
# - loss.omega is drawn for each utterance, and in NeMo for every four.
# - NeMo drops utterances of over 16.7 s. Here they are planned for.
# - NeMo keeps its five best checkpoints, which can be averaged afterwards. `average.kind=running
#   average.start=0.99` averages the last five epochs.
model:
  head: tdt
  encoder:
    width: 1024
    blocks: 24
    heads: 8
    feed_forward: 4096
    biases: false
    conv_biases: false
    scale_input: false
  transducer:
    predictor_layers: 2
features:
  mel_bins: 128
tokenizer:
  kind: bpe
  vocabulary: 1024
loss:
  reduction: mean_volume
  sigma: 0.02
  omega: 0.1
batch:
  seconds: 25000
train:
  epochs: 500
optimizer:
  weight_decay: 1e-3
schedule:
  kind: cosine
  learning_rate: 5e-3
  min_learning_rate: 5e-4
  warmup_steps: 15000
