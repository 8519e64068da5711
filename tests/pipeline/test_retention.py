"""Retention after a live run, and the heartbeat's certificate check."""

import os
import ssl
import subprocess
from datetime import date

import trustme
from pytest_httpserver import HTTPServer

from tests.support.homes import (
    FIRST_DAY,
    LAST_DAY,
    make_metal_prices,
    travel_to_morning_after,
    truncate_prices,
)
from tests.support.servers import require_program


def test_old_logs_are_deleted_unless_supervisor_holds_them_open(nights, home):
    kept = ["airflow/logs/supervisor.log", "airflow/logs/scheduler.log"]
    deleted = ["airflow/logs/dag_id=a/attempt=1.log", "airflow/logs/scheduler.log.1"]
    deleted += ["error-logs/2020-01-01-a.log"]
    for name in kept + deleted:
        (home.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (home.directory / name).touch()
        os.utime(home.directory / name, (0, 0))
    nights.run()
    assert [name for name in kept + deleted if (home.directory / name).exists()] == kept


def test_disabled_model_cache_is_deleted_after_keep_days(home):
    def run_after(day):
        with travel_to_morning_after(day):
            home.load(truncate_prices(prices, day))
            home.run()
        return {kind for kind in home.count_cache_entries() if "ridge" in kind}

    prices = make_metal_prices(first=FIRST_DAY)
    home.configure("operation", keep_days=2)
    home.use_models("ridge")
    ridge_kinds = run_after(date(2024, 8, 12))
    home.use_models()
    assert run_after(date(2024, 8, 13)) == ridge_kinds != set()
    assert run_after(LAST_DAY) == set()
    assert "prediction/no_change/0" in home.count_cache_entries()


def test_heartbeat_trusts_system_certificate_store(nights, home, tmp_path):
    authority, store = trustme.CA(), tmp_path / "certificates"
    store.mkdir()
    authority.cert_pem.write_to_path(store / "company.pem")
    subprocess.run([require_program("openssl"), "rehash", store], check=True)
    # With both variables set, httpx reads only the file, and OpenSSL's default store has both.
    trustme.CA().cert_pem.write_to_path(tmp_path / "public.pem")
    home.variables |= {"SSL_CERT_FILE": str(tmp_path / "public.pem"), "SSL_CERT_DIR": str(store)}
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with HTTPServer("127.0.0.1", 0, context) as server:
        server.expect_request("/ping").respond_with_data()
        home.configure("operation", heartbeat_url=server.url_for("/ping"))
        nights.run()
    assert len(server.log) == 1
