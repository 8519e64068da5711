"""A study's report: sections of text, each with a table or a figure."""

from dataclasses import dataclass

from metalcast.report.charts import Figure
from metalcast.report.tables import TextTable


@dataclass(frozen=True)
class StudySection:
    title: str
    text: str = ""
    table: TextTable | None = None
    figure: Figure | None = None
    points: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    title: str
    subtitle: str
    is_quick: bool
    sections: list[StudySection]
