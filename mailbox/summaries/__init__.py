"""What a thread or a stretch of time came to, so that nobody has to read it all."""
