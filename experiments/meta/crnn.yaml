description: The meta-gradient alone on DESED, with the CRNN
extends: [_parts/crnn, _parts/mmt_schedule]
model:
  meta: true
  consistency: false
