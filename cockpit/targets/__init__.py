"""The kinds of place that a call can be aimed at."""
