"""Many runs at once: sweeps, their reports, and the demo."""
