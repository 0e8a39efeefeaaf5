"""Stand-ins for the network around sealed mail. Nothing here can reach past loopback."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hypothesis import strategies as st

from agentmail.contacts.sealed import envelopes
from agentmail.contacts.sealed.addresses import parse_address

# With NULs, lone surrogates, NaN and huge numbers.
_ANY_TEXT = st.text(max_size=12) | st.sampled_from(["\0", "\ud800", "a" * 300])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_ANY_TEXT, inner, max_size=3),
    max_leaves=4,
)


def loopback_resolver(host):
    if host != "127.0.0.1":
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    return [host]


@contextmanager
def http_server(respond, tls=None):
    """A loopback server on which `respond(handler)` answers every request. Yields its port."""

    class Handler(BaseHTTPRequestHandler):
        do_GET = do_POST = respond

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *arguments: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
            thread.join()


def answer(handler, status, body, **headers):
    handler.send_response(status)
    for name, value in {"Content-Length": len(body), **headers}.items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(body)


def sealed_by(identity, sender, recipient, box_pub, **fields):
    """An envelope that `identity` signed, whoever `sender` says it is from."""
    message = {"from": sender, "to": recipient, "id": envelopes.new_message_id(), "text": "Hello", **fields}
    return envelopes.seal(envelopes.signed_payload(identity, message), parse_address(recipient), box_pub)
