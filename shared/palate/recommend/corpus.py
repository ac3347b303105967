import re
from collections import Counter
import numpy as np
from palate.recommend.arrays import Ragged, grown
from palate.recommend.vectors import ENTRY, Vectors, rescale


class Refit:
    def run(self) -> None:
        pass


class Corpus:
    def __init__(self, options, stop_words):
        self.options, self.stop = options, stop_words
        self.counts = Ragged(ENTRY)
        self.vocabulary, self.names = {}, []
        self.idf, self.scales, self.dense = np.zeros(0), np.zeros(0), np.zeros(0)
        self.changed = 0

    @property
    def vectors(self):
        return Vectors(self.counts.spans, self.counts.values, self.idf, self.scales)

    def put(self, rows, texts):
        entries, lengths = [], []
        for text in texts:
            words = [w for w in re.findall(r"\w\w+", (text or "").lower()) if w not in self.stop]
            counts = Counter(
                " ".join(words[i : i + n])
                for n in range(1, self.options.ngrams + 1)
                for i in range(len(words) - n + 1)
            )
            for term, count in counts.items():
                if term not in self.vocabulary:
                    self.vocabulary[term] = len(self.names)
                    self.names.append(term)
                entries.append((self.vocabulary[term], count))
            lengths.append(len(counts))
        self.counts.put(rows, np.array(lengths, np.int64), np.array(entries, ENTRY))
        self.idf = grown(self.idf, len(self.names), 8.0)
        self.dense = grown(self.dense, len(self.idf))
        self.scales = grown(self.scales, len(self.counts.spans))
        rescale(self.vectors, rows)
        self.changed += len(rows)

    def fit(self, n):
        rows = np.arange(len(self.counts.spans), dtype=np.int32)
        df = np.bincount(
            np.concatenate([np.zeros(0, np.int64), *(self.counts[r]["term"] for r in rows)]),
            minlength=len(self.idf),
        )
        self.idf = (
            np.log((1 + n) / (1 + df)) + 1
            if self.options.idf == "smooth"
            else np.log(max(n, 1) / np.maximum(df, 1))
        )
        rescale(self.vectors, rows)
        self.changed = 0
