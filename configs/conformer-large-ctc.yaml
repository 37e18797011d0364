# Conformer Large with a CTC head: dense 4x subsampling and a long convolution, 121M parameters. The
# recipe is NeMo's conformer_ctc_bpe.yaml, with the tokenizer that it recommends.
#
# Where it differs:
# - batch.seconds: NeMo's rate is for 2,048 utterances a step, which in LibriSpeech are about 25,000
#   s. Any number of cards can take that, in pieces. With a smaller batch, lower the rate.
# - BatchNorm's statistics are over groups of about 60 s, and in NeMo over one batch of every card.
# - NeMo drops utterances of over 16.7 s. Here they are planned for.
# - NeMo keeps its five best checkpoints, which can be averaged afterwards. `average.kind=running
#   average.start=0.995` averages the last five epochs.
model:
  head: ctc
  encoder:
    width: 512
    blocks: 18
    heads: 8
    feed_forward: 2048
    conv_kernel: 31
    subsampling: striding
    subsampling_factor: 4
    subsampling_channels: 512
tokenizer:
  kind: unigram
  vocabulary: 128
batch:
  seconds: 25000
train:
  epochs: 1000
optimizer:
  weight_decay: 1e-3
schedule:
  kind: noam
  learning_rate: 2
  min_learning_rate: 1e-6
  warmup_steps: 10000
