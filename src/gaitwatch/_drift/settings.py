"""What a user can set about a comparison, and how those settings rewrite a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from msgspec.structs import replace

from gaitwatch._core.errors import InputError
from gaitwatch._core.run import Run
from gaitwatch._core.signals import ASPECT_OF, Key

MIN_ALPHA = 0.001
_SIGNALS = frozenset({*ASPECT_OF, "diffuse"})


@dataclass(frozen=True)
class Settings:
    match_on: str | None = None
    alpha: float = 0.05
    # Each is a signal, a tool (wildcards allowed), or `signal:tool`.
    ignore: tuple[str, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)
    polling: frozenset[str] = frozenset()
    min_rate: float = 0.03
    min_ratio: float = 3.0
    min_relative: float = 0.10
    # The field that tells the sides apart, which therefore cannot match them.
    split_on: str | None = None
    sample: int = 20_000

    def __post_init__(self) -> None:
        if not MIN_ALPHA <= self.alpha <= 0.5:
            raise InputError(f"alpha is {self.alpha}, expected {MIN_ALPHA} to 0.5.")
        if not 0 <= self.min_rate <= 1:
            raise InputError(f"the minimum for a rate is {self.min_rate}, expected 0 to 1.")
        if not (self.min_ratio > 1 and self.min_relative >= 0):
            raise InputError("the minimum ratio must be above 1, and the relative one 0 or more.")

    def ignores_signal(self, key: Key) -> bool:
        signal, tool, _ = key
        for entry in self.ignore:
            name, _, pattern = entry.partition(":")
            if name == signal and (not pattern or (tool and fnmatchcase(tool, pattern))):
                return True
        return False

    @property
    def ignored_tools(self) -> list[str]:
        return [entry for entry in self.ignore if entry.partition(":")[0] not in _SIGNALS]

    def rewrite(self, run: Run, used: set[str]) -> Run:
        """`run` with aliases applied and without ignored tools. Adds what applied to `used`."""
        patterns = self.ignored_tools
        steps = []
        for step in run.steps:
            calls = []
            for call in step.calls or ():
                tool = self.aliases.get(call.tool, call.tool)
                hits = [p for p in patterns if p == tool or fnmatchcase(tool, p) or p == call.tool]
                used.update(hits, [call.tool] if call.tool in self.aliases else ())
                if not hits:
                    signature = call.signature and tool + call.signature.removeprefix(call.tool)
                    calls.append(replace(call, tool=tool, signature=signature))
            # A step that only served ignored tools goes with them.
            if calls or not step.calls:
                steps.append(replace(step, calls=calls) if calls else step)
        return replace(run, steps=steps)
