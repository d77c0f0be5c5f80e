import ast
import errno
import socket
import struct
from pathlib import Path

import pytest
from ansible_collections.podnet.doctor.plugins.module_utils import _conntrack, _netlink
from ansible_collections.podnet.doctor.plugins.module_utils._collect import membership

from tests.node.flows import DONE, RECORDED, flow, message


def entries(*datagrams):
    return list(_conntrack.dns_entries(_netlink.messages(_netlink.bodies(datagrams))))


def test_a_recorded_message():
    [entry] = entries(RECORDED, DONE)
    assert entry[:6] == (socket.AF_INET, "127.0.0.1", 40000, "127.0.0.9", "127.0.0.9", False)


def test_only_udp_to_port_53_counts():
    others = flow("10.0.0.2", 5, "10.96.0.10", "10.0.0.3", protocol=6) + flow(
        "10.0.0.2", 53, "10.0.0.4", "10.0.0.4", 123
    )
    found = entries(others, flow("fd00::2", 9, "fd01::a", "fd00::3", status=10) + DONE, b"never read")
    assert [entry[1:6] for entry in found] == [("fd00::2", 9, "fd01::a", "fd00::3", True)]


def test_the_kernels_refusal_is_raised():
    with pytest.raises(PermissionError):
        entries(message(2, struct.pack("<i", -errno.EPERM) + bytes(16)))


def test_the_summary_stays_small():
    many = b"".join(flow("10.0.0.2", port, "10.96.0.10", "10.0.0.3") for port in range(100, 200))
    many += b"".join(flow("10.0.0.2", 9, f"10.1.{n >> 8}.{n & 255}", "10.0.0.3") for n in range(2100))
    rows, left_out, pinned_left_out = _conntrack.summarise(entries(many), lambda client, port: port % 2 == 1)
    assert (len(rows), left_out, pinned_left_out) == (_conntrack.GROUP_LIMIT, 101, 101)
    assert (rows[0]["count"], [port for _, port in rows[0]["pinned"]]) == (100, [101, 103, 105, 107])


def test_headers_have_the_kernels_layout():
    assert _netlink.HEADER.pack(1, 2, 3, 4, 5) == bytes.fromhex("01000000 0200 0300 04000000 05000000")
    assert _netlink.attribute(1, b"\x11") == bytes.fromhex("0500 0100 11000000")


def test_no_binary_structure_depends_on_the_word_size():
    """On 32-bit ARM a native long, pointer or padding differs. Formats with these prefixes have none."""
    formats = []
    for path in Path(_netlink.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(getattr(node.func, "value", None), "id", "") == "struct":
                formats.append(node.args[0].value)
            # System call numbers differ between processors too.
            assert getattr(node, "attr", "") not in ("syscall", "Structure"), path
    assert len(formats) >= 4
    # struct ifreq holds a real pointer, which starts at byte 16 with either word size.
    # struct sock_fprog holds one too, after the native padding.
    assert {text for text in formats if text[0] not in "=!<>"} <= {"16sP", "HP"}


def test_dates_after_2038_need_no_time_t():
    assert membership._seconds(b"20500101000000") == 2524608000
