"""The kinds of need, of probe and of outcome. Snapshots and reports hold their values."""

from .._kind import Kind


class NeedKind(Kind):
    NODE = "node"
    POD_NETWORK = "pod-network"
    CLUSTER_DNS = "cluster-dns"
    UPSTREAM_DNS = "upstream-dns"
    POD_TO_POD = "pod-to-pod"
    SERVICE = "service"
    NODE_PORT = "node-port"
    EGRESS = "egress"
    CONNECTION = "connection"


class ProbeKind(Kind):
    DNS_SERVICE = "dns-service"
    DNS_REPLICA = "dns-replica"
    DNS_CACHE = "dns-cache"
    DNS_NAME = "dns-name"
    DNS_CANDIDATE = "dns-candidate"
    DNS_CONTROL = "dns-control"
    UPSTREAM = "upstream"
    HOST_RESOLVER = "host-resolver"
    NODE_NAME = "node-name"
    PEER_TCP = "peer-tcp"
    PEER_UDP = "peer-udp"
    PEER_MTU = "peer-mtu"
    PEER_ECHO = "peer-echo"
    PEER_LOCAL = "peer-local"
    UNDERLAY = "underlay"
    BGP = "bgp"
    API_SERVICE = "api-service"
    SERVICE_HOST = "service-host"
    SERVICE_LOCAL = "service-local"
    SERVICE_REMOTE = "service-remote"
    SERVICE_OWN = "service-own"
    NODE_PORT = "node-port"
    POD_EGRESS = "pod-egress"
    HOST_GATEWAY = "host-gateway"
    POD_GATEWAY = "pod-gateway"
    KUBELET = "kubelet"
    CONNECTION = "connection"
    CONNECTION_NAME = "connection-name"

    @classmethod
    def _missing_(cls, value: object) -> "ProbeKind":
        """A later release's snapshot may hold other kinds. They are listed, and bear on no need."""
        member = str.__new__(cls, value)
        member._name_ = member._value_ = str(value)
        return member


class Outcome(Kind):
    """How one try of a probe ended, as the node saw it."""

    ANSWERED = "answered"
    CONNECTED = "connected"
    REFUSED = "refused"
    TIMEOUT = "timeout"
    NO_ROUTE = "no-route"
    UNREACHABLE = "unreachable"
    BLOCKED = "blocked"
    TOO_BIG = "too-big"
    CLOSED = "closed"
    DENIED = "denied"
    NOT_SENT = "not-sent"


CLUSTER_DNS_KINDS = (ProbeKind.DNS_SERVICE, ProbeKind.DNS_REPLICA, ProbeKind.DNS_CACHE)
APPLICATION_KINDS = (ProbeKind.SERVICE_LOCAL, ProbeKind.SERVICE_REMOTE, ProbeKind.SERVICE_OWN)
SERVICE_KINDS = (ProbeKind.API_SERVICE, ProbeKind.SERVICE_HOST, *APPLICATION_KINDS)
PEER_KINDS = (ProbeKind.PEER_TCP, ProbeKind.PEER_UDP, ProbeKind.PEER_MTU, ProbeKind.PEER_ECHO, ProbeKind.PEER_LOCAL)
# These only inform checks; their failure is not a symptom.
HELPER_KINDS = (
    ProbeKind.HOST_RESOLVER,
    ProbeKind.HOST_GATEWAY,
    ProbeKind.DNS_CANDIDATE,
    ProbeKind.DNS_CONTROL,
    ProbeKind.PEER_ECHO,
    ProbeKind.UNDERLAY,
    ProbeKind.NODE_NAME,
    ProbeKind.CONNECTION_NAME,
)
# A listed connection may be meant to fail, so it is judged apart from the other probes.
UNLISTED_KINDS = (*HELPER_KINDS, ProbeKind.CONNECTION)
