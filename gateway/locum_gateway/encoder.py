"""The embedded sentence encoder."""

import hashlib
import logging
import os
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from locum.contract.errors import Unavailable
from locum.estate.config import gateway

MAX_REMEMBERED = 30_000
MAX_RECENT = 2000

Encoded = tuple[bytes, int]
"""A vector, and the tokens that were read for it."""
log = logging.getLogger(__name__)

MAX_TOKENS = 256
TOKENIZER = "tokenizer.json"

Vector = NDArray[np.float32]


class Examples:
    def __init__(self, file: Path) -> None:
        """Where the file cannot be used, nothing is remembered."""
        self._file = file

    def recall(self, keys: Sequence[bytes]) -> dict[bytes, Encoded]:
        found = {}
        with suppress(OSError, sqlite3.Error), self._opened() as connection:
            for key in keys:
                if row := connection.execute("SELECT vector, tokens FROM examples WHERE key = ?", [key]).fetchone():
                    found[key] = row
        return found

    def remember(self, encoded: Mapping[bytes, Encoded]) -> None:
        with suppress(OSError, sqlite3.Error), self._opened() as connection:
            rows = ((key, *each) for key, each in encoded.items())
            connection.executemany("INSERT OR IGNORE INTO examples VALUES (?, ?, ?)", rows)
            oldest = "DELETE FROM examples WHERE rowid <= (SELECT max(rowid) FROM examples) - ?"
            connection.execute(oldest, [MAX_REMEMBERED])

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._file, timeout=1)) as connection, connection:
            connection.execute("CREATE TABLE IF NOT EXISTS examples (key BLOB UNIQUE, vector BLOB, tokens INTEGER)")
            yield connection


@dataclass(frozen=True)
class EncoderFiles:
    weights: Path
    tokenizer: Path
    settings: gateway.Encoder


def fetch(settings: gateway.Encoder, *, download: bool = True) -> EncoderFiles:
    """Find the encoder's files. The first time, download them, with a progress bar on a terminal."""
    names = (settings.file, TOKENIZER)
    if settings.folder is None:
        return EncoderFiles(
            _from_hub(settings, settings.file, download), _from_hub(settings, TOKENIZER, download), settings
        )
    for name in names:
        if not (settings.folder / name).is_file():
            raise _unavailable(f"{settings.folder / name} does not exist")
    return EncoderFiles(settings.folder / settings.file, settings.folder / TOKENIZER, settings)


def _from_hub(settings: gateway.Encoder, name: str, download: bool) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(settings.repository, name, revision=settings.revision)
        if isinstance(cached, str):
            return Path(cached)
        found = hf_hub_download(settings.repository, name, revision=settings.revision, local_files_only=not download)
    except Exception as error:
        log.info("%s of %s could not be had: %s", name, settings.repository, error)
        raise _unavailable(f"{settings.repository} could not be downloaded") from error
    return Path(found)


def _unavailable(cause: str) -> Unavailable:
    return Unavailable(f"The encoder is not available: {cause}.", code="encoder_unavailable")


class SentenceEncoder:
    def __init__(self, files: EncoderFiles) -> None:
        # The runtime would otherwise send usage reports to its maker.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Requests are short and many, so threads serve better across requests than within one.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(files.weights, options, ["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        except Exception as error:
            raise _unavailable(f"its files in {files.tokenizer.parent} cannot be loaded") from error
        self._settings = files.settings
        self._recent: OrderedDict[bytes, tuple[Vector, int]] = OrderedDict()
        self._remembering = threading.Lock()
        # Files in a folder may be replaced under the same name.
        self._identity = repr([files, *(each.stat().st_mtime_ns for each in (files.weights, files.tokenizer))])
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str]) -> tuple[list[Vector], int]:
        """A unit vector for each text, and the number of tokens read.

        Texts go one at a time: a quantised model scales by the whole batch, so batching would make
        one text's vector depend on its neighbours.
        """
        encoded = [self._one(text) for text in texts]
        return [vector for vector, _ in encoded], sum(tokens for _, tokens in encoded)

    def encode_for(self, texts: Sequence[str], user: str) -> tuple[list[Vector], int]:
        """The same, for one person. With names and numbers masked, people say the same things again and again.

        What is remembered is not shared between people, so the time of a reply tells nothing of anyone else.
        """
        encoded = []
        for text in texts:
            key = hashlib.sha256(f"{user}\0{text}".encode()).digest()
            with self._remembering:
                found = self._recent.pop(key, None)
            encoded.append(found := found or self._one(text))
            with self._remembering:
                self._recent[key] = found
                if len(self._recent) > MAX_RECENT:
                    self._recent.popitem(last=False)
        return [vector for vector, _ in encoded], sum(tokens for _, tokens in encoded)

    def encode_examples(self, texts: Sequence[str], examples: Examples) -> tuple[list[Vector], int]:
        """The same, for texts that may be kept."""
        keys = [hashlib.sha256(f"{self._identity}{text}".encode()).digest() for text in texts]
        known = examples.recall(keys)
        fresh = {key: self._one(text) for key, text in zip(keys, texts, strict=True) if key not in known}
        examples.remember(new := {key: (vector.tobytes(), tokens) for key, (vector, tokens) in fresh.items()})
        known |= new
        return [np.frombuffer(known[key][0], np.float32) for key in keys], sum(known[key][1] for key in keys)

    def _one(self, text: str) -> tuple[Vector, int]:
        ids = np.array([self._tokenizer.encode(self._settings.prefix + text).ids], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        each = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        pooled = each if each.ndim == 1 else each[0] if self._settings.pooling == "first" else each.mean(axis=0)
        return (pooled / np.linalg.norm(pooled)).astype(np.float32), ids.size


def local(settings: gateway.Encoder) -> Callable[[Sequence[str]], NDArray[np.float32]]:
    """The encoder in this process, for measuring the matcher with no estate running."""
    encoder = SentenceEncoder(fetch(settings))
    return lambda texts: np.array(encoder.encode(texts)[0])
