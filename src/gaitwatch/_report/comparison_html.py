"""A comparison as one self-contained page."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec.structs import replace

from gaitwatch import __version__
from gaitwatch._core.names import printable
from gaitwatch._core.wording import count
from gaitwatch._drift.result import Comparison, Profile
from gaitwatch._report import charts, figures
from gaitwatch._report.figures import Caption

# The summary opens with the verdict, which ends where its figures begin.
_FIGURES = re.compile(r" \(|:|$")
_JOINT = re.compile(r"(?<=[._/])(?=\w)")


def render(comparison: Comparison, caption: Caption) -> str:
    verdict = _FIGURES.split(comparison.summary)[0]
    template = _templates().get_template("comparison.html")
    return template.render(
        comparison=comparison,
        caption=caption,
        verdict=verdict,
        grounds=comparison.summary.removeprefix(verdict),
        # The mix has a chart, and each agent has remarks of its own.
        notes=list(figures.remarks(replace(comparison, mix_shift=[], agents=[]))),
        agents=[(agent, _remarks_on(agent, comparison)) for agent in comparison.agents],
    )


def _remarks_on(agent: Profile, comparison: Comparison) -> list[tuple[str, str]]:
    alone = replace(comparison, agents=[agent], mix_shift=[], too_small=[], notes=[])
    return list(figures.remarks(alone))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("gaitwatch._report"),
        autoescape=True,
        finalize=_spell_out_controls,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(charts=charts, figures=figures, count=count, version=__version__)
    environment.filters["split_at_joints"] = _JOINT.split
    return environment


def _spell_out_controls(value: object) -> object:
    # What a macro returns is markup, and has been through here already.
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
