"""The figures that sum up a cell's readings."""

from functools import partial

from sweep.evaluations import summary as summaries
from sweep.evaluations.lroc import Lroc
from sweep.evaluations.lroc import scored as statistics
from sweep.evaluations.summary import summary

__all__ = ["SUMMARY", "statistics", "summary", "summary_variables"]

SUMMARY = summaries.summary_fields(Lroc)
summary_variables = partial(summaries.summary_variables, Lroc)
