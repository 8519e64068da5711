"""On the PYTHONPATH of every process that the tests start: loopback is all it may connect to."""

import sys


def _refuse_other_addresses(event, arguments):
    is_network = event == "socket.connect" and isinstance(arguments[1], tuple)
    if is_network and arguments[1][0] not in ("127.0.0.1", "::1", "localhost"):
        raise PermissionError(f"tests may not connect to {arguments[1][0]}")


sys.addaudithook(_refuse_other_addresses)
