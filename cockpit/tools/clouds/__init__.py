"""The tools of AWS, Azure, Google Cloud and OpenStack."""
