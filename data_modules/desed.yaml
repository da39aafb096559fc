description: DESED, as downloaded for DCASE Task 4 in any year from 2021 to 2024
data:
  class_path: sedmeta.data.DetectionDataModule
  init_args:
    layout: desed
    parts: null
