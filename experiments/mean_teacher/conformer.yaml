description: Mean Teacher on DESED, with the Conformer
extends: [_parts/conformer, _parts/mmt_schedule]
model:
  meta: false
  consistency: true
