"""Group tokens into server blocks and directives, as leniently as CoreDNS does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from .imports import Importer, Unreadable
from .lexer import Token, is_known, tokenize
from .model import Corefile, Directive, Server

DEFAULT_PATH = "/etc/coredns/Corefile"
_NOTHING: Mapping[str, str] = MappingProxyType({})


def parse(text: str, path: str = DEFAULT_PATH, files: Mapping[str, str] = _NOTHING) -> Corefile:
    """Parse a Corefile; faults become `parse_problems`, never exceptions.

    `files` maps absolute paths to what imports can see, and must hold every file of each folder that it touches.
    A key that ends in "/" declares an empty folder.
    """
    return _Parser(tokenize(text, path), Importer(files)).corefile()


def parse_fragment(text: str) -> Corefile:
    """Parse a file of directives as the body of the root server block that imports it."""
    key = Token(".", "", 0, 0, 0, 0, "")
    return _Parser([key, *tokenize(text, DEFAULT_PATH)], Importer(_NOTHING)).corefile()


@dataclass
class _Line:
    words: list[Token]
    block: list[Directive] = field(default_factory=list)
    opener: Token | None = None

    def finish(self, closer: Token | None = None) -> Directive:
        name, *args = self.words
        values = tuple(arg.text for arg in args)
        return Directive(
            name.text, values, tuple(self.block), name.path, name.line, tuple(self.words), self.opener, closer
        )


class _Parser:
    def __init__(self, tokens: list[Token], importer: Importer) -> None:
        self._pending = tokens[::-1]
        self._importer = importer
        self._servers: list[Server] = []
        self._last: Token | None = None

    def corefile(self) -> Corefile:
        well_formed = True
        try:
            while self._pending:
                self._block()
        except Unreadable as error:
            self._importer.problems.append(error.problem)
            well_formed = False
        unread = tuple(dict.fromkeys(self._importer.unread))
        return Corefile(tuple(self._servers), unread, tuple(self._importer.problems), well_formed)

    def _take(self) -> Token:
        self._last = self._pending.pop()
        return self._last

    def _next_is(self, text: str) -> bool:
        return bool(self._pending) and self._pending[-1].text == text

    def _line_goes_on(self) -> bool:
        return bool(self._pending) and self._last is not None and self._pending[-1].follows_on_line(self._last)

    def _import(self) -> None:
        before = self._last
        keyword = self._take()
        argument = self._take() if self._line_goes_on() else None
        if argument is None or not argument.text or self._line_goes_on():
            raise Unreadable(keyword, "'import' takes exactly one snippet, file or pattern.")
        self._pending.extend(reversed(self._importer.expand(argument)))
        self._last = before

    def _block(self) -> None:
        keys = self._keys()
        names = tuple(key.text.removesuffix(",") for key in keys)
        self._importer.has_hidden_keys |= not all(map(is_known, names))
        if len(names) == 1 and names[0].startswith("(") and names[0].endswith(")") and self._pending:
            self._snippet(keys[0], names[0][1:-1])
            return
        opener = self._take() if self._next_is("{") else None
        closer = None
        directives: list[Directive] = []
        unread_before = len(self._importer.unread)
        try:
            while self._pending and closer is None:
                if self._next_is("}"):
                    closer = self._take()
                elif self._next_is("import"):
                    self._import()
                else:
                    directives.append(self._directive())
            # CoreDNS only looks at the file's last token, so a plugin's "}" can stand in for the server's.
            if opener and self._last and self._last.text != "}":
                raise Unreadable(opener, "A '}' is missing: this block is never closed.")
        finally:
            if keys:
                unread = len(self._importer.unread) > unread_before
                server = Server(names, tuple(directives), keys[0].line, tuple(keys), opener, closer, unread)
                self._servers.append(server)

    def _keys(self) -> list[Token]:
        keys: list[Token] = []
        while self._pending and not self._next_is("{"):
            if keys and not keys[-1].text.endswith(",") and not self._line_goes_on():
                break
            if self._next_is("import") and not self._line_goes_on():
                self._import()
            elif (key := self._take()).text:
                keys.append(key)
        if keys and keys[-1].text.endswith(","):
            raise Unreadable(keys[-1], "A zone must follow this comma.")
        return keys

    def _snippet(self, key: Token, name: str) -> None:
        if name in self._importer.snippets:
            raise Unreadable(key, f"The snippet '{name}' is defined twice.")
        if not self._next_is("{"):
            raise Unreadable(key, "A snippet needs a block in braces.")
        tokens = []
        depth = 0
        while self._pending:
            tokens.append(self._take())
            depth += {"{": 1, "}": -1}.get(tokens[-1].text, 0)
            if depth == 0:
                self._importer.snippets[name] = tokens[1:-1]
                return
        raise Unreadable(key, "A '}' is missing: this snippet is never closed.")

    def _directive(self) -> Directive:
        line = self._line()
        enclosing: list[_Line] = []
        closer = None
        while True:
            if self._next_is("{") and line.opener is None:
                line.opener = self._take()
            if line.opener and closer is None:
                closer = self._take() if self._next_is("}") else None
                if closer is None and self._next_is("import") and not self._line_goes_on():
                    self._import()
                elif closer is None:
                    self._require_more(line.opener)
                    enclosing.append(line)
                    line = self._line()
            elif enclosing:
                enclosing[-1].block.append(line.finish(closer))
                line, closer = enclosing.pop(), None
            else:
                self._require_line_end(line.words[0])
                return line.finish(closer)

    def _line(self) -> _Line:
        words = [self._take()]
        if words[0].text == "{":
            raise Unreadable(words[0], "This '{' belongs to no directive.", certain=False)
        while self._line_goes_on() and not self._next_is("{") and not self._next_is("}"):
            words.append(self._take())
        return _Line(words)

    def _require_more(self, opener: Token) -> None:
        # Older releases let some plugins run into the end of the file.
        if not self._pending:
            raise Unreadable(opener, "A '}' is missing: this block is never closed.", certain=False)

    def _require_line_end(self, name: Token) -> None:
        if not self._line_goes_on():
            return
        stray = self._take()
        if stray.text == "}":
            raise Unreadable(stray, "The '}' that closes a server block must be on a line of its own.")
        raise Unreadable(stray, f"'{stray.text}' follows the block of '{name.text}' on the same line.", certain=False)
