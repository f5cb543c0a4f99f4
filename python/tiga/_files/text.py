"""A text file as numbered lines, and then as blocks of whole lines."""

import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, TextIO

import numpy as np

MAX_LINE = 1 << 28
# A block grows by at most so many lines to take in the end of a quoted cell.
_MAX_QUOTED_LINES = 1000

_PASS_ENCODING = "pass the file's encoding, as in encoding='cp1252' or 'utf-16'"


class Block(NamedTuple):
    """Lines in UTF-8, each ended by a newline."""

    first_line: int
    data: bytes

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line, with its number."""
        return enumerate(self.data.decode().split("\n")[:-1], self.first_line)


class Text:
    """Lines are numbered from 1. Looking at them consumes none; `skip_to` and `blocks` do."""

    def __init__(
        self, path: str, stream: TextIO, block_size: int, report: Callable[[], None]
    ) -> None:
        self.path = path
        self._stream, self._block_size, self._report = stream, block_size, report
        self._next = 1
        self._ahead: list[str] = []

    def fail(self, line: int, message: str) -> NoReturn:
        """Reports a fault by file and line."""
        raise ValueError(f"{self.path}, line {line}: {message}") from None

    def look(self) -> Iterator[tuple[int, str]]:
        """The coming lines, with their numbers."""
        yield from enumerate(self._ahead, self._next)
        while line := self._line(number := self._next + len(self._ahead)):
            self._refuse_nul(line, number)
            self._ahead.append(_unmarked(line.removesuffix("\n")))
            yield number, self._ahead[-1]

    def skip_to(self, line: int) -> None:
        """Consumes the lines before this one."""
        while self._next < line and (self._ahead or self._line(self._next)):
            count = min(line - self._next, max(len(self._ahead), 1))
            del self._ahead[:count]
            self._next += count

    def blocks(self) -> Iterator[Block]:
        """All the remaining lines."""
        start, self._ahead = "".join(f"{line}\n" for line in self._ahead), []
        while text := start + self._stream.read(self._block_size):
            start = ""
            if not text.endswith("\n"):
                text += self._line(self._next, text)
            if '"' in text and text.count('"') % 2:
                text += self._through_quote()
            self._refuse_nul(text, self._next)
            data = _unmarked(text if text.endswith("\n") else text + "\n").encode()
            yield Block(self._next, data)
            # Several times as fast as bytes.count.
            self._next += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            self._report()

    def _line(self, number: int, before: str = "") -> str:
        line = self._stream.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            self.fail(number + before.count("\n"), f"it has {MAX_LINE} characters or more")
        return line

    def _through_quote(self) -> str:
        lines = [""]
        while lines[-1].count('"') % 2 == 0 and len(lines) <= _MAX_QUOTED_LINES:
            lines.append(self._line(self._next))
        return "".join(lines)

    def _refuse_nul(self, text: str, first_line: int) -> None:
        if (position := text.find("\0")) >= 0:
            self.fail(
                first_line + text.count("\n", 0, position),
                f"it has a NUL character; remove that, or {_PASS_ENCODING}",
            )


def _unmarked(lines: str) -> str:
    """Files that were joined have a byte-order mark where each began."""
    return re.sub("(?m)^\ufeff+", "", lines) if "\ufeff" in lines else lines


@contextlib.contextmanager
def open_text(
    path: str, encoding: str | None, block_size: int, progress: Callable[[int], object]
) -> Iterator[Text]:
    """Opens plain or gzipped text. `progress` is told how many bytes of the file are done."""
    with open(path, "rb") as raw:  # noqa: PTH123
        binary = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        try:
            stream = io.TextIOWrapper(binary, encoding or "utf-8")
        except LookupError:
            raise ValueError(f"encoding is {encoding!r}; pass one such as 'cp1252'") from None

        def report() -> None:
            if raw.seekable():
                progress(raw.tell())

        try:
            yield Text(path, stream, block_size, report)
        except UnicodeError:
            raise ValueError(
                f"{path} is not {encoding or 'UTF-8'} text; {_PASS_ENCODING}"
            ) from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is cut off or damaged ({error}); copy it again") from None
