# The episodes and budget of the MAML-GB paper, which follows MetaAudio.
data:
  class_path: sedmeta.data.EpisodeDataModule
  init_args:
    ways: 5
    shots: 1
    queries: 1
    tasks: 50
    separate_sources: false
    test_tasks: 10000
trainer:
  max_steps: 2000
