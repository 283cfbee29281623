"""Models that nobody tuned to, and their twins in plain SciPy."""
