description: A small best/maml_gb_cpu, with one part changed at a time
seeds: [0]
options:
  preset: best/maml_gb_cpu
  model.backbone.widths: [16, 32, 64, 128]
  stages.classifier.trainer.max_steps: 1000
  data.validation_tasks: 500
variants:
  whole: {}
  no shifted classes: {stages.classifier.model.class_shifts: []}
  mixup of features: {stages.classifier.model.mix_as_sound: false}
  no stretch or band shift: {stages.classifier.data.stretch: 0.0, stages.classifier.data.band_shift: 0}
  no whitening: {model.whiten: false}
  no meta-training: {model.learning_rate: 0.0}
  no MGDA: {model.weighting: sedmeta.algorithms.MeanWeighting}
  no smoothing: {model.label_smoothing: 0.0}
  support augmentation: {data.augment_support: test}
  three queries: {data.queries: 3, trainer.max_steps: 50}
  learnt inner rates: {model.curvature: true, model.part_rates: {head: 0.01}}
