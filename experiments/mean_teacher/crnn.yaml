description: Mean Teacher on DESED, with the CRNN
extends: [_parts/crnn, _parts/mmt_schedule]
model:
  meta: false
  consistency: true
