description: The marked wildlife calls of DCASE Task 5's training set
extends: data_modules/_clips
data:
  layout: dcase_task5
  seconds: 1.0
  drop_small_classes: true
