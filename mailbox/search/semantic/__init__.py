"""Search by meaning. Only `embedder` and `shortlist` need the `semantic` extra: import those late."""
