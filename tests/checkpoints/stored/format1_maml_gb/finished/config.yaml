seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 64
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: 6
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 1
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: sedmeta.methods.MAML
  init_args:
    backbone:
      class_path: sedmeta.backbones.FewShotCRNN
      init_args:
        width: 2
        blocks: 2
        pool: 3
        whole_clip: true
    frontend:
      class_path: sedmeta.audio.LogMel
      init_args:
        sample_rate: 16000
        window: 512
        hop: 256
        mels: 8
        window_shape: hann
        power: 2
        mel_scale: slaney
        floor_db: -100.0
        ceiling_db: null
        standardise_waveform: true
        scaling: global
    pooling:
      class_path: sedmeta.backbones.MeanMaxPooling
    weighting:
      class_path: sedmeta.algorithms.MinNormWeighting
      init_args:
        rounds: 100
        tolerance: 0.001
        divide_by: nothing
    inner_steps: 1
    inner_rate: 0.4
    second_order: false
    curvature: false
    label_smoothing: 0.1
    dropout: 0.3
    learning_rate: 0.02
    max_tasks_per_pass: null
data:
  class_path: sedmeta.data.EpisodeDataModule
  init_args:
    root: /srv/data/clips
    layout: folders
    seconds: 0.5
    ways: 5
    shots: 1
    queries: 1
    tasks: 2
    steps_per_epoch: 2
    validation_tasks: 4
    test_tasks: 7
    validation_classes: null
    test_classes: null
    drop_small_classes: false
    separate_sources: true
    augment_support: none
    speed: 1.1
    gaps: 4
    gap_share: 0.02
    time_shift: false
    filter_db: 0.0
    evaluation_seed: 0
    cache: null
