"""Checking, mending, backing up and rebuilding. These commands work with the server down."""
