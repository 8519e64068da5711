"""Commands that start Airflow."""

import sys
from pathlib import Path
from shlex import quote
from shutil import which
from typing import TYPE_CHECKING, Annotated

import typer

from metalcast.cli.options import Demo, open_writable_home
from metalcast.cli.terminal import print_line, print_message, show_progress
from metalcast.domain.editions import Edition

if TYPE_CHECKING:
    from metalcast.orchestration.airflow_home import AirflowHome

app = typer.Typer()


@app.command()
def demo() -> None:
    """Run the DAG once, offline, on simulated prices, in a separate home."""
    from metalcast.cli.forecast_tables import print_latest, print_leaderboard
    from metalcast.orchestration.airflow_home import AirflowHome
    from metalcast.orchestration.demo import add_morning_editions, prepare_demo
    from metalcast.report.serving import write_report
    from metalcast.settings import get_demo_home

    home = prepare_demo(get_demo_home())
    airflow = AirflowHome(home.settings)
    with show_progress() as track:
        for _ in track([airflow], "Running the DAG on simulated prices (about a minute)", None):
            airflow.run_nightly_dag_once()
    morning_as_of = add_morning_editions(home)
    print_latest(home, [])
    if morning_as_of:
        print_line("Today has no morning edition yet. The last one was:")
        print_latest(home, [], morning_as_of, Edition.MORNING)
    print_leaderboard(home, [])
    command = (
        "metalcast"
        if which("metalcast")
        else quote(str(Path(sys.executable).with_name("metalcast")))
    )
    print_line("Next:")
    print_line(f"  {command} up --demo    the Airflow UI, with these forecasts")
    print_line(f"  {command} run          real prices and real forecasts")
    print_line(f"Open the report: {write_report(home, None)}")


@app.command()
def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1 only.")] = 8080,
    demo: Demo = False,
) -> None:
    """Start Airflow's scheduler and UI, which run the DAG every night."""
    from metalcast.orchestration.demo import prepare_demo
    from metalcast.orchestration.supervisor import serve
    from metalcast.settings import get_demo_home

    home = prepare_demo(get_demo_home()) if demo else open_writable_home()
    print_message("Starting Airflow...")
    serve(home.settings, port, _print_login_details)
    print_message("Stopped.")


def _print_login_details(home: AirflowHome) -> None:
    from metalcast.orchestration.airflow_home import ADMIN_USER

    print_line(f"Airflow is at {home.url}, with the forecasts at {home.url}/plugin/forecasts")
    print_line(f"Log in as {ADMIN_USER}, with the password in {home.password_file}")
    print_line(f"Logs are in {home.logs}. Stop with Ctrl-C.")
    sys.stdout.flush()
