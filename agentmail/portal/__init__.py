"""The admin site and the /mail/ pages, in one shell."""
