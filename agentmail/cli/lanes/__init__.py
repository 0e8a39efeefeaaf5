"""Commands that take turns: `am run`, `am verify` and `am git`."""
