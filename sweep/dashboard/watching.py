"""Following a folder, from one study in it to the next."""

import json
from typing import Any
from urllib.parse import urlencode

from bokeh.document import Document
from bokeh.models import Column

from sweep.results.reader import StoreReader
from sweep.results.strategies import Strategies
from sweep.store.files import Store

from .access import dashboard_command
from .cells import Cells
from .fragments import TEMPLATES, block, render
from .page import Page
from .ranker import Ranker

REFRESH_MS = 400


class Watched:
    """The newest study in a store. All pages share it, and so the files that it has read.

    Attributes
    ----------
    report : str or None
        The page that open ones turn into, once the run has ended.
    """

    def __init__(self, store: Store) -> None:
        self.store, self._reader = store, StoreReader(store)
        self.report: str | None = None
        self._strategies: Strategies | None = None
        self._current: tuple[Cells, Ranker] | None = None

    def current(self) -> tuple[Cells, Ranker]:
        """Give that study, or raise a ValueError while the folder holds none."""
        strategies = self._reader.strategies()  # a new object once the manifest is replaced
        if not self._current or strategies is not self._strategies:
            cells = Cells(self._reader)
            self._strategies, self._current = strategies, (cells, Ranker(cells))
        return self._current


def fill_document(watched: Watched, document: Document) -> None:
    """Make a document a dashboard that follows the store, from one study to the next."""
    page: Page | None = None
    context: Any = document.session_context
    asked = context.request.arguments
    address = {name: values[-1].decode(errors="replace") for name, values in asked.items()}
    notice = block()
    root = Column(children=[notice], sizing_mode="stretch_width")

    def refresh() -> None:
        nonlocal page
        try:
            cells, ranker = watched.current()
            if page and cells is page.cells:
                page.refresh()
            else:
                page = Page(cells, ranker, page.address() if page else address)
            root.children = [page.layout]
            for_script = {"view": urlencode(page.address()), "table": page.table_link()}
            root.tags = [json.dumps(for_script | {"has_report": bool(watched.report)})]
        except (ValueError, OSError) as error:  # the folder was deleted, or is being made anew
            notice.text, root.children = render("notice", text=str(error)), [notice]

    refresh()
    document.title = f"{watched.store.folder.name} · spect-sweep"
    document.template = TEMPLATES.get_template("page.html")
    document.template_variables["command"] = dashboard_command(watched.store.folder)
    # A run's server never comes back, and the page has its own words for that.
    document.config.update(reconnect_session=False, notify_connection_status=False)
    document.add_root(root)
    document.add_periodic_callback(refresh, REFRESH_MS)
