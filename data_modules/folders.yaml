description: Your own clips, in a folder per class
extends: data_modules/_clips
data:
  layout: folders
  separate_sources: true
