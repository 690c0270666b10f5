"""Diagnoses as one self-contained page. Another page can embed diagnosis.html's `report`."""

from collections.abc import Sequence

from gaitwatch._report.pages import render_page
from gaitwatch.vitals._diagnosis.result import Diagnosis


def render(diagnoses: Sequence[Diagnosis]) -> str:
    return render_page("vitals.html", diagnoses=diagnoses)
