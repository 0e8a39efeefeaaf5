"""Files that go with mail, stored once by content."""
