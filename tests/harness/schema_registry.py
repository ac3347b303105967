"""A real Schema Registry: Apicurio's, which keeps its schemas in memory."""

import tarfile

from palate_service.local.kafka_install import download_with_maven, java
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
            download_with_maven("Apicurio", folder, _COPY, artifact, "-DoutputDirectory=.")
            [archive] = folder.glob("*.tar.gz")
            with tarfile.open(archive) as unpacking:
                unpacking.extractall(folder, filter="data")
            archive.unlink()
    return str(folder / f"apicurio-registry-app-{VERSION}-runner.jar")
