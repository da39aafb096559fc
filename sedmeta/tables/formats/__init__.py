"""A module for each format: what sets it apart when it is read, and how it is written."""
