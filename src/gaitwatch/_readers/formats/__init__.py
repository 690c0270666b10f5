"""One module a format. A record goes to the first of `FORMATS` that recognises it."""

from gaitwatch._readers.format import Format
from gaitwatch._readers.formats.chat import Chat, MessageLog
from gaitwatch._readers.formats.run_json import RunJson
from gaitwatch._readers.formats.tau import Tau2, TauBench
from gaitwatch._readers.formats.trajectory import Trajectory

FORMATS: tuple[type[Format], ...] = (RunJson, Tau2, TauBench, Chat, Trajectory, MessageLog)
