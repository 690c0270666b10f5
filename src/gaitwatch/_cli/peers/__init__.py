"""`gaitwatch peers`. Each module adds its commands to the group."""

from gaitwatch._cli.peers import repository, serving, using
from gaitwatch._cli.peers.group import peers

__all__ = ["peers", "repository", "serving", "using"]
