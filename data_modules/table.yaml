description: Your own clips, with a table labels.csv of file and label
extends: data_modules/_clips
data:
  layout: table
  separate_sources: true
