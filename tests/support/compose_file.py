"""docker-compose.yaml, with variables filled in as Compose fills them."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yaml").read_text()


def generate_secrets():
    command = [sys.executable, ROOT / "docker/generate_secrets.py"]
    return dict(line.split("=", 1) for line in subprocess.check_output(command, text=True).split())


def interpolate_compose_file(variables):
    def substitute_variable(match):
        name, operator, default = match.groups()
        return variables.get(name, default) if operator == "-" else variables[name]

    return re.sub(r"\$\{(\w+):([-?])([^}]*)\}", substitute_variable, COMPOSE)
