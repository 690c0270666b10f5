"""`gaitwatch vitals`. Each module adds its commands to the group."""

from gaitwatch._cli.vitals import auditing, evaluating, observing, receiving, reporting, uploading
from gaitwatch._cli.vitals.group import vitals

__all__ = ["auditing", "evaluating", "observing", "receiving", "reporting", "uploading", "vitals"]
