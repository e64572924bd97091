"""What a model has been taught, and the file that holds it."""

from collections.abc import Container, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from capmend.errors import CapmendError
from capmend.storage.model_folder import TAUGHT, read_manifest, read_vocabulary
from capmend.support.arrays import checksum, from_json, load_arrays, save_arrays, to_json
from capmend.teaching.entries import TaughtImage
from capmend.teaching.glossary import Declared, Name
from capmend.teaching.individuals import find_names, unnamed
from capmend.teaching.kinds import find_kinds
from capmend.teaching.wording import Phrase, phrase
from capmend.vision.fingerprint import Fingerprint

VERSION = 3  # 2 had no glossary, and each entry held its declarations; 1 had none of those either
FIELDS = ("key", "name", "source", "captions", "said", "expected", "shows", "denied")


@dataclass
class TaughtMemory:
    entries: dict[str, TaughtImage] = field(default_factory=dict)  # by content key
    declared: dict[Phrase, Declared] = field(default_factory=dict)
    glossary: list[Name] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # why `learn` took a word for no name; not stored

    def learn(self, known: Container[str]) -> None:
        """Work out the glossary. Individuals come first, so that "named" is not taken for a kind."""
        entries = list(self.entries.values())
        self.declared = {w: each for w, each in self.declared.items() if any(e.has(w) for e in entries)}
        names, self.refused = find_names(entries, self.declared, known)
        plain = [unnamed(entry, names) for entry in entries]
        decided = (
            *self.declared,
            *(name.words + phrase(name.stand_in) for name in names),
            *map(phrase, self.refused),
        )
        settled = {word for words in decided for word in words}
        names += [name for name in find_kinds(plain, known) if settled.isdisjoint(name.words)]
        names = [_countered(name, plain) for name in names]
        names.sort(key=lambda name: (name.individual, len(name.examples)), reverse=True)
        self.glossary = [name for name in names if name.examples]

    def save(self, folder: Path) -> None:
        """Learn the glossary, and replace the file whole, so that a reader sees the old memory or the new."""
        self.learn(read_vocabulary(folder))
        if not self.entries:
            (folder / TAUGHT).unlink(missing_ok=True)
            return
        entries = self.entries.values()
        arrays = {
            "pooled": np.array([entry.pooled for entry in entries], np.float16),
            "entries": to_json([{name: getattr(entry, name) for name in FIELDS} for entry in entries]),
            "declared": to_json(list(self.declared.values())),
            "glossary": to_json(list(map(asdict, self.glossary))),
            "fingerprint": to_json(read_manifest(folder).fingerprint.model_dump()),
        }
        save_arrays(folder / TAUGHT, arrays | {"crc32": checksum(arrays)}, version=VERSION)

    @classmethod
    def load(cls, folder: Path) -> "TaughtMemory":
        """An older file has its glossary learnt now, and stored at its next change."""
        fingerprint = read_manifest(folder).fingerprint
        if not (folder / TAUGHT).exists():
            return cls()
        arrays, _ = load_arrays(folder / TAUGHT, VERSION)
        pooled = arrays.pop("pooled").astype(np.float32)
        stored = {name: from_json(array) for name, array in arrays.items()}
        try:
            fingerprint.require(Fingerprint(**stored["fingerprint"]))
        except CapmendError as error:
            raise CapmendError(
                f"{folder} was taught under another encoder; run `capmend memory remove --all`, and add again"
            ) from error
        memory = cls(declared={phrase(row[0]): Declared(*row) for row in stored.get("declared", ())})
        for vector, row in zip(pooled, stored["entries"], strict=True):
            for word, individual, old in row.pop("declared", ()):  # version 2
                memory.declared[phrase(word)] = Declared(word, "individual" if individual else "kind", old)
                row.setdefault("shows", []).append(word)
            memory.entries[row["key"]] = TaughtImage(pooled=vector, **row)
        if "glossary" in stored:
            memory.glossary = [Name(**row) for row in stored["glossary"]]
        else:
            memory.learn(read_vocabulary(folder))
        return memory

    @classmethod
    def join(cls, memories: Iterable["TaughtMemory"]) -> "TaughtMemory":
        """What the models of an ensemble have been taught between them."""
        joined = cls()
        for memory in memories:
            joined.entries |= memory.entries
            joined.glossary += memory.glossary
        return joined


def _countered(name: Name, entries: list[TaughtImage]) -> Name:
    """Counter-examples are the images marked so and, for an individual, any taught other of its kind."""
    counters = {entry.key for entry in entries if name.words in map(phrase, entry.denied)}
    examples = [key for key in name.examples if key not in counters]
    if name.individual:
        counters |= {entry.key for entry in entries if not name.nouns.isdisjoint(entry.uses)} - set(examples)
    return replace(name, examples=examples, counters=sorted(counters))
