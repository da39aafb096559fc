# The network, episodes and budget of the MAML-GB paper, which follows MetaAudio.
model:
  init_args:
    backbone:
      class_path: sedmeta.backbones.FewShotCRNN
      init_args:
        whole_clip: false
    frontend:
      class_path: sedmeta.audio.LogMel
    pooling:
      class_path: sedmeta.backbones.LastStep
    learning_rate: 0.001
data:
  class_path: sedmeta.data.EpisodeDataModule
  init_args:
    ways: 5
    shots: 1
    queries: 1
    tasks: 50
    separate_sources: false
    steps_per_epoch: 400
    test_tasks: 10000
trainer:
  max_steps: 2000
