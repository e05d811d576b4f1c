# @package _global_
# tgt-DA on the tiny Transformer, for fairseq-hydra-train. Override a key as group.key=value;
# a key of the task, criterion, model, optimiser or scheduler that is not listed here needs +group.key=value.

common:
  user_dir: fairseq_tgtda
  seed: 1
  log_format: simple

task:
  _name: translation_tgtda
  data: ??? # an absolute path, because Hydra changes folder
  augment: tgt-da
  noise_prob: 0.15
  noise_max_tokens: 20
  noise_mask_prob: 0.8
  noise_random_prob: 0.1
  noise_embed_var: 0.01

criterion:
  _name: tgtda_cross_entropy
  label_smoothing: 0.1
  consistency_weight: 0.0

model:
  _name: tgtda_transformer_tiny
  dropout: 0.3
  share_all_embeddings: false

dataset:
  max_tokens: 4096

optimizer:
  _name: adam
  adam_betas: (0.9, 0.98)

lr_scheduler:
  _name: inverse_sqrt
  warmup_updates: 200

optimization:
  lr: [0.005]
  max_update: 4000
