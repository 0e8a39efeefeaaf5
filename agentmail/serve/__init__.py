"""Starts the server and its worker, and guards every door."""
