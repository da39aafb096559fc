description: Meta Mean Teacher on DESED, with the CRNN
extends: [_parts/crnn, _parts/mmt_schedule]
model:
  meta: true
  consistency: true
