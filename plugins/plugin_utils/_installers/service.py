"""The command line and environment that a systemd service would get at its next start."""

import re
from functools import cached_property

from ...module_utils._collect.settings import UNIT_DIRS, drop_in_folders
from ...module_utils._mask import MASK
from .._core import Unavailable
from .._parse import environment, unit
from .._parse.environment import Variable
from .._parse.flags import Word
from .._parse.lines import BOM, BOM_REASON, Line, line_at, numbered
from .._parse.sysctl import in_load_order
from .._snapshot import Process, Snapshot


def process_words(process: Process) -> list[Word]:
    source = f"process {process['pid']} ({process['name']})"
    return [Word(argument, Line(source, 0, argument)) for argument in process["args"]]


class Service:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.snapshot = snapshot
        self.name = name
        main = snapshot.paths(*(f"{folder}/{name}.service" for folder in UNIT_DIRS))[:1]
        drop_ins = in_load_order(snapshot.paths(*(f"{folder}/*.conf" for folder in drop_in_folders(name))))
        self.paths = main + list(filter(self._matters, drop_ins)) if main else []

    def _matters(self, path: str) -> bool:
        """Containers rewrite a drop-in for all services at every reload, which would make this one seem changed."""
        text = self.snapshot.files[path].get("text")
        return "/service.d/" not in path or text is None or bool(re.search("Environment|ExecStart", text))

    def _text(self, path: str) -> str:
        return self.snapshot.text(path) or ""

    @cached_property
    def _all_entries(self) -> list[unit.Entry]:
        return [entry for path in self.paths for entry in unit.service_entries(path, self._text(path))]

    def entries(self, key: str) -> list[unit.Entry]:
        """An empty value resets the list."""
        found: list[unit.Entry] = []
        for entry in (entry for entry in self._all_entries if entry.key == key):
            found = [*found, entry] if entry.value else []
        return found

    @cached_property
    def environment_files(self) -> list[str]:
        """Also those that do not exist yet."""
        names = [
            re.sub(r"%[Np]", self.name, entry.value.removeprefix("-")).replace("%n", self.name + ".service")
            for entry in self.entries("EnvironmentFile")
        ]
        return [path for name in names for path in (self.snapshot.paths(name) if "*" in name else [name])]

    @cached_property
    def assignments(self) -> list[Variable]:
        """By rising precedence: any environment file beats any Environment= line."""
        found = []
        for entry in self.entries("Environment"):
            for word, start, end in unit.words(entry.value):
                name, equals, value = word.partition("=")
                if equals and environment.NAME.fullmatch(name):
                    found.append(Variable(name, value, entry.line, entry.start + start, entry.start + end, True))
        return found + [v for path in self.environment_files for v in environment.parse(path, self._text(path))]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.assignments if variable.name not in self.unset}

    @cached_property
    def unset(self) -> dict[str, Line]:
        """The names that UnsetEnvironment= removes, after all assignments and before the command line is expanded."""
        found = {}
        for entry in self.entries("UnsetEnvironment"):
            if MASK in entry.value:
                raise Unavailable(f"{entry.line.source} is not one line of plain names, and is not followed.")
            found.update(dict.fromkeys(entry.value.split(), entry.line))
        return found

    def value(self, name: str) -> str:
        return self.variables[name].value if name in self.variables else ""

    def words_of(self, variable: Variable) -> list[Word]:
        path = variable.line.path
        text = self._text(path)
        words = [word for word, _, _ in unit.words(variable.value, relaxed=True)]
        offsets = {word: max(text.find(word, variable.start, variable.end), variable.start) for word in words}
        return [Word(word, line_at(path, text, offsets[word])) for word in words]

    @property
    def start(self) -> unit.Entry | None:
        return next(reversed(self.entries("ExecStart")), None)

    @cached_property
    def argv(self) -> list[Word]:
        if self.start is None:
            return []
        path = self.start.line.path
        if unit.has_open_quote(self.start.value):
            raise Unavailable(f"{self.start.line.source} has an unclosed quote, so systemd cannot start {self.name}.")
        written = [(word, offset) for word, offset, _ in unit.words(self.start.value)]
        if len(written) == 3 and re.fullmatch(r"\S*/(ba)?sh -c", f"{written[0][0]} {written[1][0]}"):
            written = [(word, written[2][1] + offset) for word, offset, _ in unit.words(written[2][0], relaxed=True)]
        found: list[Word] = []
        for word, offset in written:
            if whole := re.fullmatch(r"\$(\w+)", word):
                found += self.words_of(self.variables[whole[1]]) if whole[1] in self.variables else []
            else:
                expanded = re.sub(r"\$\{(\w+)\}", lambda name: self.value(name[1]), word)
                found.append(Word(expanded, line_at(path, self._text(path), self.start.start + offset)))
        return found

    def starts(self, program: str) -> bool:
        """Whether the command is this program itself, and not a script or a launcher that may add flags."""
        with_build_suffix = rf"(\S*/)?{program}([-_](arm\w*|amd64|v?\d[\w.+]*))*"
        return not self.argv or re.fullmatch(with_build_suffix, self.argv[0].text) is not None

    def ignored(self, flag: str) -> list[Line]:
        """Lines that seem to give a flag and that systemd does not take, each with the reason."""
        mention = re.compile(rf"--{flag.replace('-', '[-_]')}\b")
        found = [
            entry.line.ignored("a quote is not closed")
            for entry in self.entries("Environment")
            if unit.has_open_quote(entry.value) and mention.search(entry.value)
        ]
        for path in self.environment_files:
            reason = ""
            for line in numbered(path, self._text(path)):
                if line.text.startswith(BOM):
                    reason = BOM_REASON
                elif line.text.lstrip().startswith("export "):
                    reason = "systemd is not a shell, and takes no `export`"
                if reason and mention.search(line.text):
                    found.append(line.ignored(reason))
                if not line.text.rstrip("\r").endswith("\\"):
                    reason = ""
                elif line.text.endswith("\r"):
                    reason = reason or "a backslash before a Windows line ending does not continue the line"
        return found
