"""A local Apache Kafka: one node, in KRaft mode."""

import base64
import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path

from palate_service.errors import UserError
from palate_service.local.kafka_install import java, kafka_classpath
from palate_service.local.server import LOOPBACK, Server, free_port

_JAVA_OPTIONS = (
    "-Xmx1g",
    "-XX:MaxGCPauseMillis=10",
    "-Djava.awt.headless=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd HH:mm:ss",
)
_SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "LOCAL",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "log.cleaner.dedupe.buffer.size": str(32 << 20),
}


class LocalKafka(Server):
    def __init__(
        self,
        folder: Path,
        port: int = 0,
        properties: Mapping[str, str] = {},
        listeners: Mapping[str, tuple[str, int]] = {},
        cluster_id: uuid.UUID | None = None,
    ) -> None:
        """`listeners` gives the security protocol and port of any beside the plain one."""
        folder.mkdir(parents=True, exist_ok=True)
        port, controller_port = free_port(port), free_port()
        clients = {"LOCAL": ("PLAINTEXT", port), **listeners}
        every = {**clients, "CONTROLLER": ("PLAINTEXT", controller_port)}
        config = _SINGLE_NODE | {
            "log.dirs": "data",  # relative, because Kafka would split a path at its commas
            "controller.quorum.voters": f"1@{LOOPBACK}:{controller_port}",
            "listeners": _addresses(every),
            "advertised.listeners": _addresses(every),
            "listener.security.protocol.map": ",".join(f"{n}:{p}" for n, (p, _) in every.items()),
            **properties,
        }
        config_file = folder / "server.properties"
        config_file.write_text("".join(f"{k}={v}\n" for k, v in config.items()))
        run = [java(), *_JAVA_OPTIONS, "-cp", kafka_classpath()]
        if not (folder / "data" / "meta.properties").exists():
            _format(run, config_file, cluster_id or uuid.uuid4())
        super().__init__("Kafka", [*run, "kafka.Kafka", config_file.name], folder, port)

    @property
    def url(self) -> str:
        return f"{LOOPBACK}:{self.port}"


def _addresses(listeners: Mapping[str, tuple[str, int]]) -> str:
    return ",".join(f"{name}://{LOOPBACK}:{port}" for name, (_, port) in listeners.items())


def _format(run: list[str], config_file: Path, cluster_id: uuid.UUID) -> None:
    encoded = base64.urlsafe_b64encode(cluster_id.bytes).decode().rstrip("=")
    options = [f"--cluster-id={encoded}", f"--config={config_file.name}"]
    done = subprocess.run(
        [*run, "kafka.tools.StorageTool", "format", *options],
        cwd=config_file.parent,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        first_line = (done.stderr + done.stdout).strip().partition("\n")[0]
        raise UserError(f"Kafka could not prepare {config_file.parent}: {first_line}")
