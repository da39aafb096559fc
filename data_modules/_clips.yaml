# Every option that belongs to a corpus, so that `--data NAME` leaves none of another's behind.
data:
  class_path: sedmeta.data.EpisodeDataModule
  init_args:
    seconds: null
    validation_classes: null
    test_classes: null
    drop_small_classes: false
