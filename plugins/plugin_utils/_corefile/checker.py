"""Say why a CoreDNS release would refuse a Corefile. A false alarm is worse than a miss."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from . import versions
from .forward import Target, parse_target
from .lexer import is_known
from .listeners import key_problems
from .model import Corefile, Directive, Problem, Server
from .versions import Version
from .zones import DEFAULT_PORTS, is_reverse, zone_of

_PLUGIN_NAME = re.compile(r"[A-Za-z][\w-]*")
_HOST_NAME = re.compile(r"(\w+://)?(?=[^:%]*[A-Za-z])[\w.-]+(%[\w.-]+)?(:[0-9]+)?")
_PADDED_ADDRESS = re.compile(r"(^|[./])0[0-9]")
_HOSTS_OPTIONS = ("fallthrough", "fallthrough_unsupported", "no_reverse", "reload", "ttl")


def problems(corefile: Corefile, version: Version | None, *, stock: bool = False) -> list[Problem]:
    """`stock` says that the build has no third-party plugin, which makes an unknown directive certain."""
    found = list(corefile.parse_problems)
    if corefile.well_formed:
        found += key_problems(corefile.servers, version)
        checker = _Checker(version, stock)
        for server in corefile.servers:
            found += checker.server(server)
    return list(dict.fromkeys(found))


class _Checker:
    def __init__(self, version: Version | None, stock: bool) -> None:
        self._version = version
        self._stock = stock
        self._is_tabled = version is not None and versions.OLDEST <= version <= versions.NEWEST
        self._release = f"CoreDNS {versions.dotted(version)}" if version else "CoreDNS"

    def _is_before(self, version: Version) -> bool:
        return self._version is not None and self._version < version

    def server(self, server: Server) -> Iterator[Problem]:
        seen: dict[str, Directive] = {}
        for directive in server.directives:
            name, token = directive.name, directive.words[0]
            feature = versions.PLUGINS.get(name)
            if feature is None:
                yield from self._unknown_plugin(directive)
            elif absence := self._absence(f"'{name}'", feature):
                advice = " Use 'forward'." if name == "proxy" else ""
                yield Problem.at(token, absence + advice, self._version is not None)
            elif name in seen and self._is_once_only(name):
                first = f"{seen[name].path}:{seen[name].line}"
                message = f"{self._release} allows one '{name}' in a server block, and {first} has one already."
                yield Problem.at(token, message, self._is_tabled)
            elif not (name == "reload" and name in seen):  # a second `reload` is never read
                yield from self._plugin(directive, feature, server)
            seen.setdefault(name, directive)

    def _is_once_only(self, name: str) -> bool:
        return name in versions.ONCE_PER_SERVER or (name == "forward" and self._is_before(versions.SEVERAL_FORWARDS))

    def _absence(self, subject: str, feature: versions.Feature) -> str | None:
        if feature.removed and feature.is_removed(self._version):
            return f"{subject} was removed in CoreDNS {versions.dotted(feature.removed)}."
        if feature.since and feature.is_too_new(self._version):
            return f"{subject} needs CoreDNS {versions.dotted(feature.since)}, and this is {self._release}."
        return None

    def _unknown_plugin(self, directive: Directive) -> Iterator[Problem]:
        name, token = directive.name, directive.words[0]
        if not is_known(name):
            return
        if _PLUGIN_NAME.fullmatch(name):
            message = f"A stock {self._release} has no plugin '{name}'.{_suggestion(name, list(versions.PLUGINS))}"
            yield Problem.at(token, message, self._stock and self._is_tabled)
        else:
            yield Problem.at(token, f"'{name}' is not a directive; look for a missing or misplaced brace.")

    def _plugin(self, directive: Directive, feature: versions.Feature, server: Server) -> Iterator[Problem]:
        yield from self._arguments(directive, feature, len(directive.args))
        if directive.name == "forward":
            yield from self._targets(directive)
        elif directive.name == "kubernetes":
            yield from self._cluster_zone(directive, server)
        if directive.opener and not directive.opener.follows_on_line(directive.words[-1]):
            yield Problem.at(directive.opener, f"This '{{' must be on the line of '{directive.name}'.", certain=False)
        elif directive.name == "hosts":
            yield from self._entries_after_fallthrough(directive)
        elif directive.name in versions.OPTIONS:
            for option in directive.block:
                yield from self._option(directive, option)
                if option.opener:
                    break  # plugins lose count of nested braces, so what follows may go unread

    def _option(self, plugin: Directive, option: Directive) -> Iterator[Problem]:
        known = versions.OPTIONS[plugin.name]
        feature = known.get(option.name)
        if feature is None:
            if plugin.name in versions.FULLY_LISTED and is_known(option.name):
                message = f"'{plugin.name}' has no option '{option.name}'.{_suggestion(option.name, list(known))}"
                yield Problem.at(option.words[0], message, self._is_tabled)
        elif absence := self._absence(f"The option '{option.name}' of '{plugin.name}'", feature):
            yield Problem.at(option.words[0], absence, self._version is not None)
        else:
            # An option that reads to the end of its line takes a "}" there for an argument.
            swallows_brace = plugin.closer is not None and plugin.closer.follows_on_line(option.words[-1])
            yield from self._arguments(option, feature, len(option.args) + swallows_brace)

    def _arguments(self, directive: Directive, feature: versions.Feature, count: int) -> Iterator[Problem]:
        name, token = directive.name, directive.words[0]
        if count < feature.least and (directive.args or not directive.opener):
            what = "a zone and a target, as in 'forward . 192.0.2.1'" if name == "forward" else "a value"
            yield Problem.at(token, f"'{name}' needs {what}.")
        elif feature.most is not None and count > feature.most:
            advice = " Put the '}' on a line of its own." if count > len(directive.args) else ""
            yield Problem.at(token, f"'{name}' has too many arguments.{advice}", self._is_tabled)
        elif feature.first and directive.args and feature.first.rejects(value := directive.args[0]):
            yield Problem.at(token, f"'{name}' takes {feature.first.description}, not '{value}'.", self._is_tabled)

    def _targets(self, directive: Directive) -> Iterator[Problem]:
        targets = [parse_target(text) for text in directive.args[1:]]
        if sum(target.kind == "address" for target in targets) > versions.MAX_TARGETS:
            message = f"'forward' takes at most {versions.MAX_TARGETS} targets, not {len(targets)}."
            yield Problem.at(directive.words[0], message, self._is_tabled)
        for target in targets:
            if fault := self._target_fault(target):
                yield Problem.at(directive.words[0], *fault)

    def _target_fault(self, target: Target) -> tuple[str, bool] | None:
        """The message, and whether it is certain."""
        text = target.text
        if target.kind in ("unknown", "file"):
            return None
        if target.scheme not in DEFAULT_PORTS:
            return f"'forward' does not know {target.scheme}:// in '{text}'.", self._is_tabled
        is_https_known = target.scheme == "https" and not self._is_before(versions.FORWARD_OVER_HTTPS)
        if target.scheme not in ("dns", "tls") and not is_https_known:
            is_rejected = self._is_tabled and not self._is_before(versions.FORWARD_CHECKS_SCHEME)
            return f"{self._release} cannot forward to {target.scheme}:// targets.", is_rejected
        if target.kind == "address":
            return None
        if not _HOST_NAME.fullmatch(text):
            # Builds with an older Go accept 010.0.0.1.
            certain = self._is_tabled and not _PADDED_ADDRESS.search(text)
            return f"The target '{text}' is not an IP address, a host name or a file.", certain
        if self._is_before(versions.FORWARD_TO_NAMES):
            may_be_file = "." not in text and ":" not in text
            return f"{self._release} forwards to IP addresses and files, not to the name '{text}'.", not may_be_file
        return None

    def _cluster_zone(self, directive: Directive, server: Server) -> Iterator[Problem]:
        zones = [zone_of(name) for name in directive.args or server.keys]
        # CoreDNS counts the bare in-addr.arpa and ip6.arpa as forward zones here.
        if all(is_reverse(zone) and zone.count(".") > 1 and is_known(zone) for zone in zones):
            message = "'kubernetes' needs the cluster's domain, not only reverse zones."
            yield Problem.at(directive.words[0], message, self._is_tabled)

    def _entries_after_fallthrough(self, hosts: Directive) -> Iterator[Problem]:
        after_fallthrough = False
        for line in hosts.block:
            if line.opener:
                return
            if after_fallthrough and line.name not in _HOSTS_OPTIONS and is_known(line.name):
                yield Problem.at(line.words[0], "In 'hosts', entries must come before 'fallthrough'.", self._is_tabled)
            after_fallthrough |= line.name == "fallthrough"


def _suggestion(word: str, choices: list[str]) -> str:
    nearest = get_close_matches(word, choices, n=1, cutoff=0.75)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
