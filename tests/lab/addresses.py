"""The lab's LAN. Every address here belongs to a lab host, and the LAN has no link to anything else."""

PREFIX_LENGTH = 24
HUB_ADDRESS = "198.18.0.1"
OUTSIDE_ADDRESS = "198.18.0.2"
NODE_ADDRESSES = {"n1": "198.18.0.11", "n2": "198.18.0.12", "n3": "198.18.0.13"}
# Only on the dual-stack flavour.
NODE_ADDRESSES_V6 = {"n1": "2001:2::11", "n2": "2001:2::12", "n3": "2001:2::13"}
HOST_ADDRESSES = {"outside": OUTSIDE_ADDRESS, **NODE_ADDRESSES}
API_ADDRESS = NODE_ADDRESSES["n1"]

# All of these are further addresses of the outside host.
UPSTREAM = "198.18.0.53"
SECOND_UPSTREAM = "198.18.0.54"
DEAD_UPSTREAM = "198.18.0.55"
OUTSIDE_WEB = "198.18.0.80"
UNROUTED_IPV6_UPSTREAM = "2001:db8::53"
LINK_LOCAL_UPSTREAM = "fe80::53"
PUBLIC_RESOLVER = "8.8.8.8"

TEST_ZONE = "lab.test"
NODE_PORT = 30080
