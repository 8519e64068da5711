"""Running the command that a message offers."""

import re
import shlex


def parse_offered_command(message, **placeholders):
    """Return the arguments of the first command in `message`, with its placeholders filled in."""
    arguments = shlex.split(re.search(r"`metalcast ([^`]*)`", message)[1])
    return [placeholders.get(argument, argument) for argument in arguments]


def run_offered_command(nights, message, code=0):
    """Run the first command in `message`, with the clock at the morning of the last run."""
    with nights.travel_after(nights.day):
        return nights.home.run_cli(*parse_offered_command(message), code=code)
