"""Saying in one line what went wrong in the user's code, and where."""

import traceback

from .places import is_users_source

_LONGEST_MESSAGE = 500


class PluginError(ValueError):
    """The user's code failed. It holds only text, so that a worker can always send it."""


def described(error: BaseException) -> str:
    """Give an error's kind and message, and the last line of the user's that led to it."""
    message = " ".join("".join(traceback.format_exception_only(error)).split())[:_LONGEST_MESSAGE]
    lines = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    # The first frame is the caller's. An installed plug-in has no line of the user's.
    lines = [line for line in lines[1:] if is_users_source(line[0])] or lines[1:]
    return "{} ({}, line {})".format(message, *lines[-1]) if lines else message
