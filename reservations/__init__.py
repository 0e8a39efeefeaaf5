"""Path patterns, leases, the wait queue and build slots."""
