"""`gaitwatch vitals`. Each module adds its commands to the group."""

from gaitwatch._cli.vitals import evaluating, auditing, observing, receiving, reporting, uploading
from gaitwatch._cli.vitals.group import vitals

__all__ = ["auditing", "observing", "receiving", "reporting", "uploading", "vitals"]
