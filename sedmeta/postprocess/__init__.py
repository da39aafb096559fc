"""From a detector's raw frame scores to events."""
