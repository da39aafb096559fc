description: Your own recordings, with a table of their events
extends: data_modules/desed
data:
  layout: recordings
