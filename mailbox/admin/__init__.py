from agentmail.mailbox.admin import mail, people, projects

__all__ = ["mail", "people", "projects"]
