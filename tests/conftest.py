import json
import shlex
from importlib.resources import files
from typing import NamedTuple

import jsonschema
import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from tanhbound.cli.main import main
from tanhbound.cli.output import CRASHED

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
SCHEMA = jsonschema.Draft202012Validator(json.loads(files("tanhbound").joinpath("schema.json").read_text()))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str
    lines: list

    @property
    def json(self):
        (only,) = self.lines
        return only


def _refuse(constant):
    raise AssertionError(f"{constant} in the output")


def run_command(command, stdin=None):
    """Runs a command line in this process. An exception is a failure, and all JSON must meet the schema."""
    arguments = shlex.split(command) if isinstance(command, str) else [str(each) for each in command]
    runner = CliRunner(env={"TANHBOUND_TRACEBACK": "1"})
    result = runner.invoke(main, arguments, input=stdin, catch_exceptions=False, prog_name="tanhbound")
    assert result.exit_code != CRASHED, result.stderr
    lines = (
        [json.loads(line, parse_constant=_refuse) for line in result.stdout.splitlines()]
        if "--json" in arguments
        else []
    )
    for line in lines:
        SCHEMA.validate(line)
    return Outcome(result.exit_code, result.stdout, result.stderr, lines)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return run_command
