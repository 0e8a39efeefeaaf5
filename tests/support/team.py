"""A fresh project with agents, behind any door."""

import uuid

A, B, C = "BlueLake", "GreenCastle", "RedStone"


class Team:
    def __init__(self, door, names=(A, B, C), key=None):
        self.door = door
        self.key = str(key or f"/projects/{uuid.uuid4().hex[:12]}")
        found = door.call("ensure_project", human_key=self.key)
        self.id, self.slug = found["id"], found["slug"]
        self.tokens = {name: self.register(name).get("registration_token") for name in names}

    def call(self, tool, /, **arguments):
        return self.door.call(tool, project_key=self.key, **arguments)

    def register(self, name=None, **more):
        return self.call("register_agent", **{"program": "test", "model": "none", "name": name} | more)

    def send(self, sender=A, to=(B,), subject="hello", body_md="text", **more):
        sent = self.call("send_message", sender_name=sender, to=to, subject=subject, body_md=body_md, **more)
        return sent["deliveries"][0]["payload"]

    def reply(self, message, sender=B, body_md="ok", **more):
        return self.call(
            "reply_message", message_id=message["id"], sender_name=sender, body_md=body_md, **more
        )

    def inbox(self, name=B, **more):
        return self.call("fetch_inbox", agent_name=name, **more)

    def reserve(self, name, *paths, **more):
        return self.call("file_reservation_paths", agent_name=name, paths=list(paths), **more)

    def release(self, name, **more):
        return self.call("release_file_reservations", agent_name=name, **more)


def ids(items):
    return [item["id"] for item in items]
