"""The commented `metalcast.toml`, generated from the field descriptions."""

import json

from pydantic import BaseModel, SecretStr

from metalcast.settings import FileSettings

_HEADER = """\
# metalcast's settings. Every key is optional, and shown here with its default.
# Remove a line's "# " to change it. docs/configuration.md describes series and calendars.
"""
_EXAMPLES = """
# What you buy or sell each month; docs/spend.md explains it:
# [exposures.cable]
# series = "lme_copper"
# quantity = 400
# pricing = "M-1"
# premium = 230
# hedges = [{ from = "2027-01", to = "2027-06", quantity = 200, price = 11800 }]

# Change a built-in series:
# [series.lme_nickel]
# budgets = { "2027" = 17000, "2027-03" = 17500 }
#
# [series.gold_shanghai]
# enabled = false

# Add a series that reads your files at each run:
# [series.cobalt]
# name = "Cobalt, standard grade"
# currency = "USD"
# unit = "lb"
# calendar = "london"
# source = "file"
# path = "incoming/cobalt-*.csv"

# Correct a calendar:
# [calendars.shanghai]
# closed = [2027-10-08]
"""


def render_settings_template() -> str:
    lines = [_HEADER]
    for name, section in FileSettings():
        if isinstance(section, BaseModel):
            lines.append(f"[{name}]")
            for key, field in type(section).model_fields.items():
                default = "" if isinstance(field.default, SecretStr) else field.default
                lines += [f"## {field.description}", f"# {key} = {json.dumps(default)}"]
            lines.append("")
    return "\n".join(lines).rstrip() + "\n" + _EXAMPLES
