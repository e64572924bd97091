"""The last step of captioning with a taught model."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from capmend.drafting.generator import CaptionGenerator, Request, Written
from capmend.errors import CapmendError
from capmend.results import Alternative, Rules
from capmend.teaching.glossary import Name
from capmend.teaching.taught import Neighbourhood
from capmend.teaching.wording import places
from capmend.text.rules import keeps, prefixed
from capmend.text.tokenizer import tokenize


@dataclass(frozen=True)
class Reviser:
    """Whatever it offers is a whole caption that keeps the request's rules."""

    near: Neighbourhood
    generator: CaptionGenerator
    request: Request

    @property
    def rules(self) -> Rules:
        return self.request.rules or Rules()

    def revise(self, written: Written) -> Written:
        """The model's captions in the user's words, or the neighbours' where those are better."""
        best = self._first(self._copied()) if self.near.copies else ()
        if not best:
            best = self._first(self._renamed(written.alternatives))
            if name := self.near.missing(best[0].caption):
                best = self._first(self._searched(name), name) or self._first(self._copied(), name) or best
        return replace(written, alternatives=best)

    def _first(self, options: Iterable[Alternative], name: Name | None = None) -> tuple[Alternative, ...]:
        """The n best that differ, and hold `name`."""
        seen = set()

        def wanted(option: Alternative) -> bool:
            fresh = option.caption not in seen
            seen.add(option.caption)
            return fresh and (name is None or bool(places(name.words, tokenize(option.caption))))

        return tuple(islice(filter(wanted, options), self.request.n_best))

    def _renamed(self, found: Sequence[Alternative]) -> Iterator[Alternative]:
        prefix = self.rules.prefix
        for option in found:
            text = prefix + self.near.rename(option.caption.removeprefix(prefix))
            yield replace(option, caption=text) if keeps(self.rules, text) else option

    def _searched(self, name: Name) -> Iterable[Alternative]:
        """Captions that were made to hold the word that `name` stands in for."""
        rules = replace(self.rules, required=(*self.rules.required, name.stand_in))
        try:
            (written,) = self.generator.look([self.near.image]).write(replace(self.request, rules=rules))
        except CapmendError:  # the stand-in is banned, or there is no room for it
            return ()
        return self._renamed(written.alternatives)

    def _copied(self) -> Iterator[Alternative]:
        """A score is the logarithm of the caption's share of the neighbours' support."""
        support = self.near.consensus()
        total = sum(support.values())
        for text, share in support.items():
            caption = prefixed(self.rules.prefix, text)
            if keeps(self.rules, caption):
                yield Alternative(caption=caption, score=round(math.log((share + 1e-9) / (total + 1e-9)), 3))
