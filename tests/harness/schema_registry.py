"""A real Schema Registry: Apicurio's, which keeps its schemas in memory."""

import subprocess
import tarfile

from palate_service.local.kafka_install import java
from palate_service.local.paths import installing
from palate_service.local.server import LOOPBACK, Server, free_port

VERSION = "2.3.1.Final"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


class Apicurio(Server):
    def __init__(self, folder):
        port = free_port()
        options = ["-Xmx256m", "-XX:TieredStopAtLevel=1"]
        options += [f"-Dquarkus.http.host={LOOPBACK}", f"-Dquarkus.http.port={port}"]
        super().__init__("Apicurio", [java(), *options, "-jar", _jar()], folder, port)
        self.url = f"http://{LOOPBACK}:{port}/apis/ccompat/v6"


def _jar():
    with installing(f"apicurio-{VERSION}") as (folder, is_missing):
        if is_missing:
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
            command = ["mvn", "--batch-mode", "--quiet", _COPY, artifact, "-DoutputDirectory=."]
            subprocess.run(command, cwd=folder, check=True)
            [archive] = folder.glob("*.tar.gz")
            with tarfile.open(archive) as unpacking:
                unpacking.extractall(folder, filter="data")
            archive.unlink()
    return str(folder / f"apicurio-registry-app-{VERSION}-runner.jar")
