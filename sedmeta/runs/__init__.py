"""Presets, run folders and checkpoints. Import from the modules: `presets` loads without torch."""
