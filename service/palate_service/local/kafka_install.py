"""Getting Apache Kafka's jars, and a Java to run them."""

import logging
import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from palate_service.errors import UserError
from palate_service.local.conda import conda_programs
from palate_service.local.paths import installing

KAFKA_VERSION = "4.2.0"
OLDEST_JAVA = 17

_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>palate</groupId><artifactId>local-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

log = logging.getLogger("palate")


@cache
def java() -> str:
    if installed := shutil.which("java"):
        banner = subprocess.run([installed, "-version"], capture_output=True, text=True).stderr
        major = re.search(r'version "(\d+)', banner)
        if major and int(major[1]) >= OLDEST_JAVA:
            return installed
    return str(_conda_tools() / "java")


def kafka_classpath(version: str = KAFKA_VERSION) -> str:
    with installing(f"kafka-{version}") as (folder, is_missing):
        if is_missing:
            log.warning("Downloading Apache Kafka %s with Maven, once.", version)
            _download(folder, version)
    return str(folder / "jars" / "*")


def _download(folder: Path, version: str) -> None:
    (folder / "pom.xml").write_text(_POM.format(version=version))
    download_with_maven("Kafka", folder, _COPY_JARS, "-DoutputDirectory=jars")


def download_with_maven(name: str, folder: Path, *arguments: str) -> None:
    maven = shutil.which("mvn") or str(_conda_tools() / "mvn")
    path = os.pathsep.join([str(Path(java()).parent), os.environ.get("PATH", "")])
    run = subprocess.run(
        [maven, "--batch-mode", "--quiet", *arguments],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    if run.returncode:
        first_line = (run.stdout + run.stderr).strip().partition("\n")[0]
        raise UserError(
            f"Maven could not download {name}. Check the network. It said: {first_line}"
        )


def _conda_tools() -> Path:
    return conda_programs("openjdk 21.*", "maven 3.*")
