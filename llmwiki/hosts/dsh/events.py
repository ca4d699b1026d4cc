"""Our plugin sends dsh's events in the contract's form, and dsh takes text of any size."""

from llmwiki.events import HostLimits

LIMITS = HostLimits()
