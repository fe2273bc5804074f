"""The command palette, which offers what the host says applies now."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider


def provider(entries: Sequence[tuple[str, str, bool]], choose: Callable[[str, bool], None]) -> type[Provider]:
    """Each entry is a command's text, its help, and whether it needs more words."""

    class Commands(Provider):
        async def discover(self) -> Hits:
            for text, summary, unfinished in entries:
                yield DiscoveryHit(text, partial(choose, text, unfinished), help=summary)

        async def search(self, query: str) -> Hits:
            matcher = self.matcher(query)
            for text, summary, unfinished in entries:
                if score := matcher.match(text) or 0.1 * (query.lower() in summary.lower()):
                    yield Hit(score, matcher.highlight(text), partial(choose, text, unfinished), help=summary)

    return Commands
