"""What `am bench` runs, always on a scratch server."""
