"""`gaitwatch peers`. Each module adds its commands to the group."""

from gaitwatch._cli.peers import using
from gaitwatch._cli.peers.group import peers

__all__ = ["peers", "using"]
