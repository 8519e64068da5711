"""The saved real user files."""

import json

import pytest

from metalcast.errors import MetalcastError
from metalcast.sources.files.reader import ReadOptions, read_price_file


def test_real_user_files_give_expected_results(real_data, subtests):
    directory = real_data / "user-files"
    for name, expected in json.loads((directory / "expected.json").read_text("utf-8")).items():
        with subtests.test(name):
            if expected["outcome"] == "refuse":
                with pytest.raises(MetalcastError, match=f"{name}: .*{expected['cause']}"):
                    read_price_file(directory / name)
                continue
            column = None if expected["outcome"] == "read" else expected["price_column"]
            result = read_price_file(directory / name, ReadOptions(price_column=column))
            assert (result.column, len(result.rows)) == (expected["price_column"], expected["rows"])
            for (day, price), end in [(result.rows[0], "first"), (result.rows[-1], "last")]:
                assert (str(day), price) == (expected[f"{end}_date"], expected[f"{end}_price"])


def test_more_user_files_give_expected_results(real_data, subtests):
    directory = real_data / "more-user-files"
    for name, expected in json.loads((directory / "expected.json").read_text("utf-8")).items():
        with subtests.test(name):
            given_options = dict([expected["options"]] if expected["options"] else [])
            where = (given_options["--where"],) if "--where" in given_options else ()
            options = ReadOptions(price_column=given_options.get("--price-column"), where=where)
            rows = read_price_file(directory / name, options).rows
            assert len(rows) == expected["rows"]
            for (day, price), end in [(rows[0], "first"), (rows[-1], "last")]:
                assert (str(day), price) == (expected[f"{end}_date"], expected[f"{end}_price"])
