"""A plug-in package in the layout that pip installs: a module and its dist-info directory."""

import sys


def install(directory, monkeypatch, source, **entry_points):
    metadata = directory / "my_models-1.0.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (directory / "my_models.py").write_text(source)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-models\nVersion: 1.0\n")
    lines = "".join(f"{name} = my_models:{target}\n" for name, target in entry_points.items())
    (metadata / "entry_points.txt").write_text(f"[metalcast.models]\n{lines}")
    monkeypatch.syspath_prepend(directory)
    sys.modules.pop("my_models", None)
