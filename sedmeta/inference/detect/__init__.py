"""`sedmeta detect`: timed events from a trained detector."""
