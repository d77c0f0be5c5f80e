"""Find the tokens that an `import` line stands for."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from .lexer import Token, is_known, tokenize
from .model import Problem

MAX_IMPORT_DEPTH = 16
MAX_IMPORTED_TOKENS = 200_000


class Unreadable(Exception):
    """Reading cannot go on past this problem."""

    def __init__(self, token: Token, message: str, certain: bool = True) -> None:
        super().__init__(message)
        self.problem = Problem.at(token, message, certain)


class Importer:
    def __init__(self, files: Mapping[str, str]) -> None:
        self.snippets: dict[str, list[Token]] = {}
        self.unread: list[str] = []
        self.has_hidden_keys = False
        self.problems: list[Problem] = []
        self._files = {path: text for path, text in files.items() if not path.endswith("/")}
        self._folders = {posixpath.dirname(path) for path in files}
        self._lexed: dict[str, list[Token]] = {}
        self._token_count = 0

    def expand(self, argument: Token) -> list[Token]:
        if argument.text in self.snippets:
            return self._adopt(argument, f"({argument.text})", self.snippets[argument.text])
        return [token for path in self._paths(argument) for token in self._adopt(argument, path, self._tokens(path))]

    def _paths(self, argument: Token) -> list[str]:
        pattern = posixpath.normpath(posixpath.join(posixpath.dirname(argument.path), argument.text))
        folder = posixpath.dirname(pattern)
        if not is_known(pattern):
            self.unread.append(pattern)
        elif pattern.count("*") > 1 or pattern.count("?") > 1 or ("[" in pattern and "]" in pattern):
            self.problems.append(Problem.at(argument, "An import pattern may hold one wildcard, and no [range]."))
        elif folder not in self._folders:
            self.unread.append(pattern)
        elif "*" in pattern or "?" in pattern:
            return sorted(p for p in self._files if posixpath.dirname(p) == folder and fnmatchcase(p, pattern))
        elif pattern in self._files:
            return [pattern]
        else:
            may_be_unseen_snippet = (bool(self.unread) or self.has_hidden_keys) and "/" not in argument.text
            message = f"There is no snippet or file '{argument.text}' to import."
            self.problems.append(Problem.at(argument, message, certain=not may_be_unseen_snippet))
        return []

    def _tokens(self, path: str) -> list[Token]:
        if path not in self._lexed:
            self._lexed[path] = tokenize(self._files[path], path)
        return self._lexed[path]

    def _adopt(self, argument: Token, source: str, tokens: list[Token]) -> list[Token]:
        if source in argument.imported_through:
            raise Unreadable(argument, f"{source} imports itself.")
        chain = (*argument.imported_through, source)
        if len(chain) > MAX_IMPORT_DEPTH:
            message = f"Imports nest more than {MAX_IMPORT_DEPTH} deep; the rest was not read."
            raise Unreadable(argument, message, certain=False)
        self._token_count += len(tokens)
        if self._token_count > MAX_IMPORTED_TOKENS:
            message = f"Imports add more than {MAX_IMPORTED_TOKENS} words; the rest was not read."
            raise Unreadable(argument, message, certain=False)
        return [replace(token, imported_through=chain) for token in tokens]
