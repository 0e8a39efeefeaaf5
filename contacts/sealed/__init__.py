"""Sealed mail: the inboxwatch protocol and its client. Nothing here imports Django."""
