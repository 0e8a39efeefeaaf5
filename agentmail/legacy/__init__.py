"""Importing a mailbox of MCP Agent Mail."""
