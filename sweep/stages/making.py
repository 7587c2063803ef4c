"""Computing a batch of stages into the store, so that one's failure costs no other its result."""

import traceback
from collections.abc import Sequence

from sweep.store.files import DamagedFileError, Store, StoreGoneError, is_disk_full
from sweep.study.plugin_errors import PluginError

from .stage import Stage


def make(stages: Sequence[Stage], store: Store) -> dict[str, str]:
    """Store those that are missing, and give the cause for each that fails, by its name."""
    if not (missing := [stage for stage in stages if not store.path(stage.name).exists()]):
        return {}
    try:
        for stage, arrays in missing[0].compute_batch(missing, store):
            store.save(stage.name, arrays)
    except Exception as error:
        if is_of_the_store(error):
            raise
        if len(missing) == 1:
            return {missing[0].name: cause_of(error)}
        return {name: cause for stage in missing for name, cause in make([stage], store).items()}
    return {}


def is_of_the_store(error: BaseException) -> bool:
    """Whether an error is the store's and not a stage's, so that trying again cannot help."""
    return isinstance(error, DamagedFileError | StoreGoneError) or is_disk_full(error)


def cause_of(error: BaseException) -> str:
    """Put an error into one line."""
    if isinstance(error, PluginError):
        return str(error)
    return " ".join(traceback.format_exception_only(error)[-1].split())
