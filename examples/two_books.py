"""Wells or Verne? Train on a tenth of two books' sentences, then test on every sentence.

    python examples/two_books.py [FOLDER]

FOLDER holds train.jsonl (the tenth) and test.jsonl (the rest), with lines of {"text", "label"}.
It defaults to text/books under PALATE_DATA. The books are "The War of the Worlds" and
"A Journey into the Interior of the Earth", numbers 36 and 3748 of Project Gutenberg.
"""

import json
import os
import sys
from pathlib import Path
from statistics import fmean

from palate.classify import Classifier
from palate.classify.options import TaggerOptions

data = Path(os.environ.get("PALATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else data / "text" / "books"


def sentences(name: str) -> list[dict[str, str]]:
    if not (folder / name).is_file():
        sys.exit(f"{folder / name} is missing: name the books' folder, or set PALATE_DATA")
    return [json.loads(line) for line in (folder / name).read_bytes().splitlines()]


tenth = sentences("train.jsonl")
everything = tenth + sentences("test.jsonl")

for options in TaggerOptions(tagger="classic"), TaggerOptions():
    classifier = Classifier(options)
    classifier.learn([row["text"] for row in tenth], [row["label"] for row in tenth])
    tags = classifier.tag_all(row["text"] for row in everything)
    right = [tag.label == row["label"] for tag, row in zip(tags, everything, strict=True)]
    print(
        f"{options.tagger:8}{fmean(right):.1%} of all {len(right):,} sentences, "
        f"{fmean(right[len(tenth) :]):.1%} of those it had not seen"
    )
