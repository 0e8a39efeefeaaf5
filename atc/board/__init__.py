"""The board: a lighter way to speak to the same leases and mail."""
