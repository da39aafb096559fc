"""`sedmeta classify`: new classes from a few examples of each or from their names."""
