"""A scripted fleet, to show the portal and the console at work."""
