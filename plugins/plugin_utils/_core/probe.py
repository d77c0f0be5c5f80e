"""One probe, and what its tries add up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, cast

from ...module_utils._format import ProbeRecord, Try
from .. import _tracer
from .._parse import dns_messages
from .._parse.dns_messages import Answer
from .kinds import CLUSTER_DNS_KINDS, PEER_KINDS, Outcome, ProbeKind

# Unassigned, and in the range that firewalls know from traceroute.
CLOSED_PORT = 33477
# Fewer lost tries than this, beside answered ones, can be a busy moment.
_LOSSES_THAT_COUNT = 3


@dataclass(frozen=True, eq=False)
class Probe:
    host: str
    kind: ProbeKind
    protocol: str
    address: str
    port: int = 0
    # The sender: a pod's address and name, or the host's address and no name.
    source: str = ""
    pod: str = ""
    pid: int = 0
    netns: str = ""
    # What is aimed at: a DNS pod's UID, a peer's inventory name, or the name that a candidate is for.
    target: str = ""
    question: str = ""
    messages: Sequence[str] = ()
    samples: int = 1
    size: int = 0
    # The addresses of which a right answer has one.
    expects: Sequence[str] = ()
    # Why silence may be meant.
    doubt: str = ""
    # The Node whose kubelet the API server is to call.
    node: str = ""
    tries: Sequence[Try] = ()

    @classmethod
    def from_record(cls, host: str, record: ProbeRecord) -> Probe:
        recorded: Any = {name: record.get(name) for name in _RECORDED if name in record}
        if record.get("restricted"):
            recorded["doubt"] = "A policy may close this path."
        return cls(host=host, **{**recorded, "kind": ProbeKind(record["kind"])})

    def to_record(self) -> ProbeRecord:
        return cast(
            ProbeRecord, {name: value for name in _RECORDED if (value := getattr(self, name)) or name == "port"}
        )

    @property
    def to(self) -> str:
        address = f"[{self.address}]" if ":" in self.address and self.port else self.address
        return f"{address}:{self.port}/{self.protocol}" if self.port else f"{address}/{self.protocol}"

    @property
    def subject(self) -> str:
        """The node that it tests."""
        return self.target if self.kind in (ProbeKind.NODE_PORT, ProbeKind.KUBELET) else self.host

    @property
    def key(self) -> tuple[str, ...]:
        """The same path in another audit."""
        return (self.host, self.kind, self.to, self.question)

    @property
    def flow(self) -> _tracer.Flow:
        return _tracer.Flow(self.source, self.address, self.protocol, self.port, size=self.size or 60)

    @property
    def _replies(self) -> Iterator[str]:
        return (attempt["reply"] for attempt in self.tries if "reply" in attempt)

    @cached_property
    def answer(self) -> Answer | None:
        reply = next(self._replies, None)
        return dns_messages.answer(reply) if reply and dns_messages.available() else None

    def resolves(self, name: str) -> bool:
        """For a probe that asks several questions."""
        answers = map(dns_messages.answer, self._replies)
        return any(each.records and each.question == name.rstrip(".").lower() for each in answers)

    @property
    def said(self) -> str:
        """The API server's words on a call to a kubelet."""
        return next((str(attempt["said"]) for attempt in self.tries if attempt.get("said")), "")

    @cached_property
    def is_turned_away(self) -> bool:
        """A resolver refused each of the questions. Many refuse some, and serve their own zones."""
        replies = list(self._replies)
        asks_resolver = self.kind in (ProbeKind.UPSTREAM, ProbeKind.HOST_RESOLVER)
        if not (asks_resolver and replies and dns_messages.available()):
            return False
        return all(dns_messages.answer(reply).code == "REFUSED" for reply in replies)

    @property
    def is_partly_asked(self) -> bool:
        """An older snapshot has the answer to the first question alone."""
        return len(self.tries) < len(self.messages)

    @property
    def is_intercepted(self) -> bool:
        """Nothing listens on the port at which a peer is probed, so whoever accepts there is someone else."""
        return self.kind in PEER_KINDS and any(attempt["outcome"] == Outcome.CONNECTED for attempt in self.tries)

    def _outcome(self, attempt: Try) -> str:
        """An `Outcome`, or what was wrong with a DNS answer."""
        if self.kind in CLUSTER_DNS_KINDS and "reply" in attempt and dns_messages.available():
            answer = dns_messages.answer(attempt["reply"])
            if answer.code != "NOERROR":
                return answer.code
            is_right = not self.expects or any(record in self.expects for record in answer.records)
            return Outcome.ANSWERED.value if is_right else "answered wrongly"
        return "REFUSED" if attempt["outcome"] == Outcome.ANSWERED and self.is_turned_away else str(attempt["outcome"])

    @cached_property
    def outcomes(self) -> Counter[str]:
        tries = () if self.is_intercepted else self.tries
        return Counter(self._outcome(attempt) for attempt in tries if attempt["outcome"] != Outcome.NOT_SENT)

    @property
    def got_reply(self) -> bool:
        """The way there and back is open, whatever the reply was."""
        return bool(self.arrived) or any("reply" in attempt for attempt in self.tries)

    @property
    def is_always_answered(self) -> bool:
        """If it failed, then by what was said and not by a loss."""
        return bool(self.tries) and all("reply" in each or each["outcome"] == Outcome.DENIED for each in self.tries)

    @property
    def arrived(self) -> int:
        """A peer is probed on a closed port, where a refusal is the answer."""
        refusals = self.outcomes[Outcome.REFUSED] if self.kind in (*PEER_KINDS, ProbeKind.BGP) else 0
        return self.outcomes[Outcome.ANSWERED] + self.outcomes[Outcome.CONNECTED] + refusals

    @property
    def lost(self) -> int:
        return self.outcomes.total() - self.arrived

    @property
    def largest(self) -> int | None:
        """For an echo that vanished: the largest size that came back, which the node then searched for."""
        return next((int(attempt["largest"]) for attempt in self.tries if "largest" in attempt), None)

    @property
    def is_dead(self) -> bool:
        """Sent, and never answered."""
        return bool(self.lost and not self.arrived)

    @property
    def is_lossy(self) -> bool:
        return self.is_dead or self.lost >= _LOSSES_THAT_COUNT

    @property
    def account(self) -> str:
        tally = ", ".join(f"{count} {outcome}" for outcome, count in self.outcomes.most_common())
        sender = "the API server" if self.node else f"pod {self.pod}" if self.pod else "the host"
        return f"{self.to} from {sender}: {tally or 'not sent'}" + (f" ({self.said})" if self.said else "")


_RECORDED = tuple(item.name for item in fields(Probe) if item.name != "host")
