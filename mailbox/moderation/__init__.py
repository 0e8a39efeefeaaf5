"""What a moderator can do. Each action is one write, tells the agents concerned, and is audited."""
