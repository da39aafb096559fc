"""`sedmeta score`: any system's output on disk, against the truth."""
