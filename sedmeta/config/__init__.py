"""Presets and options. Import from the modules: `presets` loads without torch."""
