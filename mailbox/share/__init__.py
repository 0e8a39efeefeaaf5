"""A static copy of the record, to show to others."""
