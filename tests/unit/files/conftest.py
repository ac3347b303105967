from types import SimpleNamespace

import pytest

from palate.inputs.decoding import Limits, RecordDecoder
from palate.recommend.users.betas import Betas
from palate_service.files.options import ReadOptions
from palate_service.files.reader import RecordFile
from palate_service.files.rows import BadRow, Row


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read text, bytes or a path to its end. Keywords are read options."""
    scratch = tmp_path_factory.mktemp("files") / "input"

    def read(kind, content, betas=None, on_progress=lambda done: None, **options):
        path = content
        if isinstance(content, str | bytes) and content != "-":
            path = scratch
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        settings = ReadOptions(**options), RecordDecoder(Limits()), betas or Betas()
        with RecordFile(path, kind, *settings, on_progress) as file:
            rows = list(file)
        return SimpleNamespace(
            file=file,
            mapping=file.mapping,
            notes=" ".join(file.mapping.notes),
            lines=[row.line for row in rows],
            records=[row.record for row in rows if isinstance(row, Row)],
            bad={row.line: row.reason for row in rows if isinstance(row, BadRow)},
        )

    return read
