description: best/mmt_cpu, with one part changed at a time
seeds: [0, 1, 2]
options:
  preset: best/mmt_cpu
variants:
  whole: {}
  no unlabelled clips: {data.unlabelled_batch: 0}
  no pseudo-labels: {model.self_training.pseudo_labels: false}
  no mixing: {model.self_training.mixing: false}
  no boundary weight: {model.boundary_weight: 1.0}
  no reverberation: {data.reverberation: 0.0}
  no FilterAugment: {data.filter_db: 0.0}
  no boxes: {model.boxes: false}
  meta-step: {model.meta: true, model.inner_rate: adam}
  meta-step, outer loss on real clips: {model.meta: true, model.inner_rate: adam, model.joint_pass: false}
