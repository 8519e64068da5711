import os
import subprocess
import sys

from pytest_httpserver import HTTPServer

from tests.support.servers import find_free_port


def test_command_starts_only_after_execution_api_is_healthy():
    port = find_free_port()
    url = {"AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/"}
    command = [sys.executable, "-m", "metalcast.orchestration.api_gate", "echo", "started"]
    server = HTTPServer("127.0.0.1", port)
    server.expect_oneshot_request("/execution/health").respond_with_data(status=503)
    server.expect_request("/execution/health").respond_with_json({"status": "healthy"})
    with subprocess.Popen(command, env=os.environ | url, stdout=subprocess.PIPE, text=True) as gate:
        assert "Waiting for the API server" in gate.stdout.readline()
        with server:
            assert gate.stdout.read() == "started\n"
    assert [response.status_code for _, response in server.log] == [503, 200]
