"""`sedmeta find`: more events like a few marked ones."""
