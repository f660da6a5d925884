"""Speed, as ratios within one run. Run them all with `make bench`."""
