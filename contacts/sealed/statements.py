"""The five strings that a client signs and a relay verifies."""


def register(name: str, sign_pub: str, box_pub: str, ts: int) -> bytes:
    return _join("xod-register", name, sign_pub, box_pub, ts)


def request(method: str, path: str, name: str, ts: int) -> bytes:
    return _join("xod-relay", method, path, name, ts)


def directory_register(address: str, endpoint: str, sign_pub: str, box_pub: str, ts: int) -> bytes:
    return _join("xod-dir-register", address, endpoint, sign_pub, box_pub, ts)


def directory_challenge(challenge_id: str, challenge: str, address: str) -> bytes:
    return _join("xod-dir-challenge", challenge_id, challenge, address)


def directory_heartbeat(address: str, ts: int) -> bytes:
    return _join("xod-dir-heartbeat", address, ts)


def _join(*fields: str | int) -> bytes:
    return "|".join(map(str, fields)).encode(errors="replace")
