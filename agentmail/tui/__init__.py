"""The console. It is a client of /api/, and holds no rules."""
