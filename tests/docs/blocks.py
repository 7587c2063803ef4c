"""The code blocks of the README and the docs."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


class Block(NamedTuple):
    language: str
    text: str

    def parts(self):
        """Give the commands of a shell block, or else the whole block."""
        return re.split(r"(?<!\\)\n", self.text) if self.language == "sh" else [self.text]

    @property
    def file_name(self):
        """The file that a block stands for, if its first line is a comment such as ``# em.py``."""
        named = re.match(r"# (\w+\.(py|toml))\n", self.text)
        return named and named[1]


def blocks_of(page):
    """List a page's fenced and indented blocks. One that names no language is for a shell."""
    tokens = MarkdownIt().enable("table").parse(PAGES[page].read_text(encoding="utf-8"))
    return [
        Block({"": "sh", "bash": "sh"}.get(token.info, token.info), token.content.strip("\n"))
        for token in tokens
        if token.type in ("fence", "code_block")
    ]
