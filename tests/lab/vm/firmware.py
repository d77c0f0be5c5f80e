"""Boots a virtual machine, and boots it again whenever it ends. Runs in the hub's network namespace."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.lab import network, processes
from tests.lab.addresses import HOST_ADDRESSES
from tests.lab.commands import run
from tests.lab.vm.boards import BOARDS
from tests.lab.vm.disks import IMAGE


def _command_line(home, board):
    text = run(["/sbin/debugfs", "-c", "-R", f"cat {board.command_line_file}", home / IMAGE]).stdout
    written = text.partition("\n")[0].split()
    # A Pi's kernel lets cgroup_enable undo the firmware's cgroup_disable. Debian's does not, so it is done here.
    own = [] if "cgroup_enable=memory" in written else board.own_arguments.split()
    return " ".join([*own, f"console={board.console}", *written])


def _device_tree(home, board, emulator):
    path = home / "disk/board.dtb"
    run([*emulator, "-machine", f"dumpdtb={path}"])
    run(["fdtput", "--type=s", path, "/", "model", board.model])
    return ["-dtb", path]


def _emulator(home, board, system, processors):
    name, threads = home.name, "single" if processors == "1" else "multi"
    options = f"""
        {board.emulator} -accel tcg,tb-size=512,thread={threads}
        {board.hardware} -smp {processors} -m 2048 -nodefaults -display none
        -no-reboot -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny -serial stdio -device virtio-rng-pci
        -netdev tap,id=lan,ifname={name},script=no,downscript=no
        -device virtio-net-pci,netdev=lan,mac={network.mac(HOST_ADDRESSES[name])},romfile=
    """.split()
    options += ["-drive", f"file={home / IMAGE},format=raw,if=virtio,cache=unsafe"]
    options += ["-kernel", system / "kernel", "-initrd", system / "initramfs"]
    return options + (_device_tree(home, board, options) if board.model else [])


def main(home, board, system, processors):
    # Beside a busy lab, a guest that had to share its core would miss its deadlines.
    os.nice(-8)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    network.plug_in_tap(home.name)
    emulator = _emulator(home, board, system, processors)
    while True:
        machine = subprocess.Popen([*emulator, "-append", _command_line(home, board)])
        try:
            processes.record(home / "init.pid", machine.pid)
            if machine.wait():
                sys.exit("the emulator failed")
        finally:
            machine.kill()
            machine.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]), BOARDS[sys.argv[2]], Path(sys.argv[3]), sys.argv[4])
