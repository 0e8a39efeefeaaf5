"""How the work in the background is doing."""

from datetime import timedelta

from agentmail.mailbox.archive.state import archive_lag
from agentmail.mailbox.kernel import clock
from agentmail.mailbox.kernel.access import Caller
from agentmail.mailbox.kernel.results import Json
from agentmail.mailbox.models import Pulse
from agentmail.mailbox.selectors.projects import visible_projects
from agentmail.mailbox.services.pulses import WORKER

WORKER_SILENCE = timedelta(seconds=60)
LAG_SECONDS = 60


def background_health(caller: Caller) -> Json:
    beat = Pulse.objects.filter(name=WORKER).values_list("beat_at", flat=True).first()
    alive = beat is not None and clock.now() - beat < WORKER_SILENCE
    lag = archive_lag(visible_projects(caller))
    problems = [f"The archive of {slug} is stopped: {cause}" for slug, cause in lag.errors.items()]
    if lag.seconds > LAG_SECONDS and not problems:
        cause = "is catching up" if alive else "is not running; restart `am serve-http`"
        problems.append(f"The archive is {lag.seconds:.0f} s behind. The worker {cause}.")
    return {
        "worker": {"alive": alive, "last_beat_ts": clock.stamp(beat)},
        "archive": {"pending_events": lag.events, "lag_seconds": round(lag.seconds, 1)},
        "problems": problems,
    }
