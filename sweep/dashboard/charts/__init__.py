"""Charts of a variable. Each is laid out once, and takes new scores in place as cells finish."""

from .chart import Chart
from .curves import Curves
from .heat_map import HeatMap
from .lroc_curves import LrocCurves

__all__ = ["Chart", "Curves", "HeatMap", "LrocCurves"]
