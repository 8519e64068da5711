"""What the scheduler of `metalcast up` imports for its tasks to inherit."""

import json
import subprocess
import sys

from metalcast.orchestration import preload

SCHEDULER_SOURCE = "import json, sys; print(json.dumps([sys.argv[1:], list(sys.modules)]))"


def test_command_runs_with_every_library_and_no_pipeline_module_loaded(tmp_path):
    (tmp_path / "scheduler.py").write_text(SCHEDULER_SOURCE)
    command = [sys.executable, "-m", preload.__name__, "scheduler", "--option"]
    arguments, modules = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert arguments == ["--option"]
    assert set(preload.PRELOADED_MODULES) <= set(modules)
    assert {name for name in modules if name.startswith("metalcast")} == {
        "metalcast",
        "metalcast.orchestration",
    }


def test_library_that_fails_to_import_is_logged_and_skipped(tmp_path, monkeypatch, caplog):
    (tmp_path / "broken_library.py").write_text("raise OSError('missing shared object')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(preload, "PRELOADED_MODULES", ("broken_library", "missing_library"))
    preload.preload_libraries()
    assert "broken_library: OSError('missing shared object')" in caplog.text
    assert "missing_library: ModuleNotFoundError" in caplog.text
