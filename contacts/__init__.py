"""Who may reach whom: policies, links and products."""
