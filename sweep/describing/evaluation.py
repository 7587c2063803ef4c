"""What a paragraph says of the observers, the image metrics and the rounds."""

import re
from collections.abc import Iterator, Sequence

from sweep.results.reader import StoreReader
from sweep.store.manifest import Manifest
from sweep.store.rounds import standings_after

from .reconstruction import plugin
from .saved import Saved
from .wording import choice, counted, in_mm, per_mm, series, text_of

_OBSERVERS = {
    "ch": "a scanning channelised Hotelling observer (Sen et al. 2016)",
    "cnpw": "a scanning channelised non-prewhitening observer that knew the background "
    "(Sen et al. 2016)",
    "cnpw-bks": "a scanning channelised non-prewhitening observer that knew the mean background",
    "vs": "a visual-search observer with a matched filter (Sen et al. 2016)",
    "vs-intensity": "a visual-search observer that looked at extremes of intensity",
    "cho": "a channelised Hotelling observer (Myers and Barrett 1987)",
}
_WITH_COVARIANCE_CASES = {"ch", "cnpw-bks"}
_CHANNELS = {"dog": "difference-of-Gaussians", "gabor": "Gabor", "laguerre-gauss": "Laguerre-Gauss"}
_CHANNELS |= {f"{kind}-dog": f"{kind} difference-of-Gaussians" for kind in ("sparse", "dense")}
_CITED_METRICS = {"ssim": " (Wang et al. 2004)"}


def of_observers(
    manifest: Manifest, reading: Saved, lesions: Saved, own: Saved, voxels_mm: Sequence[float]
) -> Iterator[str]:
    locations, trained = lesions["locations"], lesions["training"]
    if not (names := manifest.coords.get("observer")):
        yield f"the study measured {counted(locations, 'lesion')}, and had no observer"
        return
    yield (
        f"there were {choice(locations)} pairs of images, with and without a lesion, of which "
        f"{choice(trained) or 'a third'} trained the observers and the rest tested them"
    )
    slices, plane = reading["slices"] or [1], choice(reading.labels("plane") or ["transverse"])
    joined = " (Platiša et al. 2011)" * (slices != [1])
    image = f"each image was {counted(slices, f'{plane} slice')} at the lesion's centre{joined}"
    if "short-axis" in plane and manifest.task != "search":
        image += "; short-axis images were scaled to the myocardium's maximum"
    yield image
    if True in reading["displayed"]:
        yield "observers read the images as they are displayed: clipped, and in grey levels"
    readers = series(plugin(own, name) or _OBSERVERS.get(name, name) for name in names)
    if reading.labels("task") in ([], ["search"]):
        yield from _search(reading, readers, voxels_mm)
    else:
        yield f"the known place of the lesion was rated by {readers}"
        yield "the figure of merit was the Wilcoxon estimate of the area under the ROC curve"
    if set(names) & _OBSERVERS.keys():
        yield f"the channels were {'; or '.join(_channels(reading, voxels_mm))}"
    if set(names) & _WITH_COVARIANCE_CASES:
        further = counted(reading["covariance_cases"], "further patient")
        yield f"background statistics came from {further} without lesions, for each phantom"
    for kind in ("rating", "channel", "search"):
        if any(noise := reading[f"{kind}_noise"]):
            yield f"the observers had internal {kind} noise of relative size {choice(noise)}"


def _search(reading: Saved, readers: str, voxels_mm: Sequence[float]) -> Iterator[str]:
    def length(name: str) -> str:
        px, mm = reading[f"{name}_px"], reading[f"{name}_mm"]
        return f"{choice(mm)} mm" if mm else in_mm(px, voxels_mm)

    yield f"the sites, widened by {length('margin')}, were searched by {readers}"
    yield (
        f"a mark within {length('radius')} of the lesion's centre was correct, and the figure of "
        "merit was the Wilcoxon estimate of the area under the localisation ROC curve"
    )


def _channels(reading: Saved, voxels_mm: Sequence[float]) -> Iterator[str]:
    stated = reading.under("channel_constants")
    for written in reading["channels"]:
        name = written.partition("(")[0]
        found = {key: [float(value)] for key, value in re.findall(r"(\w+)=([^,)]+)", written)}
        constants = []
        for key, values in (found or stated).items():
            unit = {"s0": per_mm, "lowest": per_mm, "width_px": in_mm}.get(key)
            value = unit(values, voxels_mm) if unit else choice(values)
            constants.append(f"{key.removesuffix('_px')} = {value}")
        yield _CHANNELS.get(name, name) + f" ({', '.join(constants)})" * bool(constants)


def of_metrics(reader: StoreReader, measure: Saved) -> Iterator[str]:
    meanings = {
        each.family: f"{each.family}, the {each.meaning}{_CITED_METRICS.get(each.family, '')}"
        for each in reader.image_metrics()
        if not each.part
    }
    if measure.has("metrics") and meanings:
        yield f"these metrics were taken after the postfilter: {'; '.join(meanings.values())}"
    if organs := [organ for each in measure["organs"] for organ in each]:
        yield f"those that suit an organ were also taken in {series(organs)}"
    if counts := measure["whole_cases"]:
        yield (
            "the metrics that need whole lesion-absent volumes were taken in at most the first "
            f"{choice(counts)} test cases"
        )


def of_rounds(reader: StoreReader, until: Saved) -> Iterator[str]:
    if not until["margin"]:
        return
    until.has("metric")
    rivals = "acquisition and strategy" if until["among"] == ["acquisition"] else "strategy"
    yield (
        f"test patients were then added in rounds, up to {choice(until['max_locations'])} pairs in "
        f"all, until the {reader.deciding.symbol} of the leading {rivals} was within "
        f"{choice(until['margin'])} of the best with 95% confidence over all strategies and "
        "rounds; strategies that were surely worse were dropped"
    )
    if rounds := reader.rounds():
        standings = standings_after(rounds)
        yield (
            f"after {counted([len(rounds)], 'round')} and {text_of(rounds[-1].pairs)} test pairs, "
            f"{sum(each.decided for each in standings)} of "
            f"{counted([len(standings)], 'comparison')} had been decided"
        )
