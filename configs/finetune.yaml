# Fine-tunes a model, which supplies the architecture, the front end and the tokenizer:
#   headroom train configs/finetune.yaml model.init=MODEL data.train=DATA --out RUN
# BatchNorm's running statistics stay as they are, unless train.freeze_statistics is off.
model:
  init: null
  # Transformers' Parakeet configs ask for LayerDrop, but NeMo trained the weights without it.
  dropout: {subsampling: 0.1, encoder: 0.1, attention: 0.1, predictor: 0.2, joint: 0.2, layer: 0}
batch:
  seconds: 300
train:
  epochs: 10
optimizer:
  weight_decay: 1e-3
  clip_norm: 1
schedule:
  kind: cosine
  learning_rate: 1e-4
  min_learning_rate: 5e-6
  warmup_steps: 500
