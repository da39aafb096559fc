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
  class_path: sedmeta.methods.MetaMeanTeacher
  init_args:
    backbone:
      class_path: sedmeta.backbones.CRNN
      init_args:
        widths:
        - 2
        pools:
        - - 2
          - 8
        hidden: 2
        layers: 1
        dropout: 0.125
        kernels: 1
    frontend:
      class_path: sedmeta.audio.LogMel
      init_args:
        sample_rate: 16000
        window: 1024
        hop: 512
        mels: 8
        window_shape: hamming
        power: 1
        mel_scale: htk
        floor_db: -50.0
        ceiling_db: 80.0
        standardise_waveform: true
        scaling: global
    meta: true
    consistency: true
    second_order: true
    inner_rate: 0.001
    joint_pass: true
    strong_weight: 1.0
    weak_weight: 1.0
    strong_clip_weight: 0.0
    consistency_weight: 2.0
    ramp: 0.9
    ramp_learning_rate: true
    ema_decay: 0.99
    optimizer: radam
    learning_rate: 1.0
    rate_cuts:
    - 5
    rate_cut_factor: 0.1
    gradient_clip: 0.1
    dropout: 0.1
    median_seconds: 0.45
    boxes: false
    tune: true
    compile: null
data:
  class_path: sedmeta.data.DetectionDataModule
  init_args:
    root: /srv/data/recordings
    layout: recordings
    parts: null
    real_strong: false
    seconds: 0.5
    strong_batch: 3
    weak_batch: 4
    unlabelled_batch: 2
    strong_share: 1.0
    mixup: 0.5
    mixup_alpha: 0.2
    time_shift: 0.0
    filter_db: 0.0
    steps_per_epoch: 2
    cache: null
