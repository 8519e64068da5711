import pytest

from tests.support import receivers


@pytest.fixture
def monitor(home):
    with receivers.make_heartbeat_monitor() as receiver:
        home.configure("operation", heartbeat_url=f"http://{receiver.address}/{receivers.TOKEN}")
        yield receiver
