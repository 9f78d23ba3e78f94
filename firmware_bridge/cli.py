"""The ecd-bridge command."""

from collections.abc import Sequence
from pathlib import Path

from agent.cli import Parser, exit_status
from agent.cli.process import log_to_stderr, stop_on_signals
from agent.config.file import load_table
from firmware_bridge.bridge import Bridge
from firmware_bridge.config import BridgeConfig


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status("ecd-bridge", lambda: _run(argv))


def _run(argv: Sequence[str] | None) -> int:
    parser = Parser(prog="ecd-bridge", description="Serial ports to MQTT, and alarms back.")
    parser.add_argument("config", metavar="CONFIG", type=Path, help="a TOML configuration file")
    parser.add_argument("--check", action="store_true", help="only validate the configuration")
    args = parser.parse_args(argv)
    config = load_table(args.config, BridgeConfig)
    if args.check:
        return 0
    log_to_stderr()
    bridge = Bridge(config)
    stop_on_signals(bridge.stop)
    bridge.run()
    return 0
