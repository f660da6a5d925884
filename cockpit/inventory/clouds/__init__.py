"""The clouds' views: `instances` across all four, and one for each list tool."""
