description: Meta Mean Teacher on DESED, with the Conformer
extends: [_parts/conformer, _parts/mmt_schedule]
model:
  meta: true
  consistency: true
