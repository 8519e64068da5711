from urllib.request import proxy_bypass_environment

import pytest

from metalcast.orchestration.airflow_home import AirflowHome
from tests.support.servers import PASSWORD, find_free_port


@pytest.mark.parametrize("proxy", ["http_proxy", "HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("exemptions", ["no_proxy", "NO_PROXY"])
def test_airflow_bypasses_proxy_only_for_loopback_and_exempt_hosts(
    home, monkeypatch, proxy, exemptions
):
    monkeypatch.setenv(proxy, "http://127.0.0.1:1")
    monkeypatch.setenv(exemptions, "intranet.example")
    environment = AirflowHome(home.opened.settings).environment
    hosts = ("127.0.0.1:8080", "intranet.example", "prices.example")
    bypassed = [proxy_bypass_environment(host, {"no": environment["no_proxy"]}) for host in hosts]
    assert bypassed == [True, True, False]
    assert environment[proxy] == "http://127.0.0.1:1"


def test_up_rejects_unusable_proxy_url(home):
    home.variables["all_proxy"] = f"socks4://user:{PASSWORD}@127.0.0.1:1"
    error = home.run_cli("up", "--port", find_free_port(), code=1).err
    assert "socks5://HOST:PORT" in error
    assert PASSWORD not in error
