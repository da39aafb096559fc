description: UrbanSound8K, to test a model that trained elsewhere
extends: data_modules/_clips
data:
  layout: urbansound8k
  seconds: 4.0
