"""The sixteen screens, by the key that jumps to each."""

from agentmail.tui import fleet_views as fleet
from agentmail.tui import mail_views as mail

VIEWS = {
    "1": fleet.DASHBOARD,
    "2": mail.MESSAGES,
    "3": mail.THREADS,
    "4": fleet.AGENTS,
    "5": mail.SEARCH,
    "6": fleet.RESERVATIONS,
    "7": fleet.METRICS,
    "8": fleet.HEALTH,
    "9": fleet.TIMELINE,
    "0": fleet.PROJECTS,
    "!": fleet.CONTACTS,
    "@": mail.BOARD,
    "#": mail.ANALYTICS,
    "$": mail.ATTACHMENTS,
    "%": fleet.ARCHIVE,
    "^": fleet.ATC,
}
