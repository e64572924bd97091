"""A vision-language model that knows what its image holds."""

import re

from capmend.vlm.interface import Reading, Reply


class Scripted:
    """Says a firm no to whatever names one of `absent`, and would write `instead` in its place."""

    size, multilingual, parallel = 8, False, 1

    def __init__(self, absent="", instead=""):
        self.absent, self.instead, self.asked, self.looks = {*absent.split(), "gray"}, instead.split(), [], []

    def is_false(self, text):
        return any(re.search(rf"\b{word.replace('_', ' ')}\b", text.lower()) for word in self.absent)

    def look(self, picture):
        self.looks.append(picture.size)
        return Blind() if picture.getpixel((0, 0)) == (128, 128, 128) else self

    def ask(self, questions):
        self.asked += questions
        return [-8.0 if self.is_false(question) else 6.0 for question in questions]

    def read(self, passages):
        return [self._reading(*passage) for passage in passages]

    def _reading(self, beginning, sequel, request):
        rather = dict.fromkeys(self.instead, -0.1)
        if not self.instead and not beginning.endswith('"'):  # a real model always has another word
            rather = {"sky": -0.1, "gray": -0.1}
        if not sequel:  # an open question
            return Reading(0.0, rather)
        return Reading(-11.0, rather) if self.is_false(sequel) else Reading(-0.5, {})

    def write(self, views, prompts):
        chances = (0.9, 0.9)
        return [
            Reply(f'{prompt.beginning}{" ".join(self.instead).upper()}"', False, chances)
            for prompt in prompts
        ]


class Blind:
    def read(self, passages):
        return [Reading(-6.0, {}) for _ in passages]


class Critic(Scripted):
    """As a model on a server, it names the false words and scores no text."""

    def read(self, passages):
        return None

    def critique(self, caption):
        found = (re.search(rf"\b{word}\b", caption) for word in sorted(self.absent))
        return [(each.span(), " ".join(self.instead)) for each in found if each]
