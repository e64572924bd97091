"""`chatter`: what a chat model says around a caption."""

import re
from collections.abc import Iterator

from capmend.checking.rules.fault import Fault, pattern

LONGEST_CLOSING = 600  # characters; an offer may end in a list of options

_IMAGE = r"(?:this|the|that|your)(?: \w+)? (?:image|picture|photo|photograph)"
_CAPTION = r"(?:captions?|descriptions?|alt[- ]?text|tags|keywords|breakdown|analysis|summary|prompt)"
_THOUGHT = r"(?:\w{1,9}:)?(?:think|thinking|thoughts?|reasoning|analysis|scratchpad)"
_THOUGHT_MARK = pattern(rf"""
    (?P<close>[<◁]/{_THOUGHT}[>▷]|\[/think\]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|<channel\|>)
    |[<◁]{_THOUGHT}[>▷]|\[think\]|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought)
""")
_THINKING_ALOUD = pattern(rf"""
    (?:(?:okay|ok|alright|got it|hmm+|so|first|now)[,.!] ){{0,3}}
    (?:the user (?:wants|is asking|asks|asked|has asked|needs|would like) (?:me |for )?
      (?:to describe|to write|to caption|to analy|to provide|to generate|an? (?:\w+,? ){{0,3}}{_CAPTION})
    |(?:let me|let's|(?:i|we) (?:need to|should|must)) (?:start by |first |carefully )?
      (?:describ|analy[sz]|look|examin|break|writ|caption|think|craft)[^.\n]{{0,40}}(?:{_IMAGE}|{_CAPTION}))
    |\**(?:thinking process|thinking|thought process)(?::|\.\.\.)\**\s*\n
""")
_FINAL = pattern(r"(?:\n\**(?:final )?|\**final )(?:caption|answer|description):\**|\.\.\.done thinking\.")
_ROLE = re.compile(
    r"(?:<\|im_start\|>|<start_of_turn>|<\|start_header_id\|>|<\|)(?:system|user|assistant|model)\b"
    r"(?:<\|end_header_id\|>|\|>)?|\[/?INST\]|(?:### ?)?\b(?:USER|ASSISTANT|HUMAN):"
    r"|### ?(?:Human|User|Assistant|Instruction|Response):|(?m:^(?:system|user|assistant|model)\r?$)"
    r"|^Question:|(?<=\? )Answer:|(?P<plain>\b(?:User|Human|Assistant):)"
)
_ROLE_CLUES = ("user", "assistant", "human:", "inst]", ">model", "answer:", "###")  # for speed
_ANSWERER = pattern(r"assistant|model|response|answer|/inst")
_TALK = pattern(r"[^\n]{0,200}?(?:\?|\b(?:I|you|me|describe|thanks|image)\b)")
_PROMPT = pattern(rf"""
    (?:<image>\s*)?(?:you are an? (?:helpful|expert)[^.\n]{{0,80}}\.\s*)?(?:please |(?:can|could) you )?
    (?:(?:(?:briefly )?describe|caption|analy[sz]e) (?:[\w']+ ){{0,5}}{_IMAGE}
      |(?:write|generate|provide|give(?: me)?|create) (?:[\w,-]+ ){{0,5}}{_CAPTION} (?:for|of) {_IMAGE}
      |what(?:'s| is| do you see)(?: \w+)? in {_IMAGE}(?=\?))[^.:?\n]{{0,150}}(?:[.:?\n]|$)
    (?:\s*(?:do not|don't|keep it|be \w+|focus on|include|avoid|use|mention|only)\b[^.\n]{{0,150}}\.)*
    |(?:caption|describe) en\n
""")
_PREAMBLE = pattern(rf"""
    (?:(?:sure(?: thing)?|certainly|of course|absolutely)!\s+
      |(?:sure|certainly|of course|absolutely|okay|ok|alright)[,.!]\s+(?=here|i can|i'd|(?:in )?{_IMAGE}))?
    (?:i(?:'d| would|'ll|'m| can) (?:be )?(?:happy to |glad to )?(?:help (?:you )?with|describe)
      (?: that| {_IMAGE})(?: for you)?[.!:]\s+)?
    (?:(?:based on {_IMAGE}(?: provided)?, )?(?:here(?:'s| is| are)|below is) (?:[\w,-]+ ){{0,6}}
      (?:{_CAPTION}|what i (?:can )?see)\b
      (?:[^.:\n]{{0,120}}:|[^.:\n]{{0,40}}?{_IMAGE}[^.:\n]{{0,60}}[.\n])\s*)?
    (?:\**(?:image )?(?:caption|alt[- ]text|description(?=[^:]*:[^:]*$))\**:\**\s+)?
""")
_OFFER = pattern(r"""
    (?<=[.!?\n"”*`])\s*(?:---\s+)?(?:(?:please |just )?let me know (?:if|whether|what|how|which)
    |(?:i )?hope (?:this|that)(?: \w+)? (?:helps|is helpful|meets)
    |would you like (?:me to|a \w+ \w+tion|more d)
    |do you (?:want|need) (?:me to|any)|is there anything (?:else|specific|more)
    |(?:please )?feel free to (?:ask|let)
    |if you(?:'d| would)? (?:like|need|want|have)[^.\n]{0,120}(?:let me know|feel free to|i can|just ask)
    |(?:how|what else) can i (?:help|assist))
""")
_FENCE = re.compile(r"(?m)^```(?:[\w-]*\r?\n)?|```$")


def thoughts(text: str) -> Iterator[Fault]:
    """Reasoning in tags such as <think>, of which either may be missing, or with no tags at all."""
    reason = "These are the captioner's thoughts."
    marks = [*_THOUGHT_MARK.finditer(text)] if "<" in text or "[" in text or "◁" in text else []
    if marks := [mark for mark in marks if not text.endswith(tuple("\"'`“‘"), 0, mark.start())]:
        start = 0 if marks[0]["close"] else marks[0].start()
        yield Fault((start, marks[-1].end() if marks[-1]["close"] else len(text)), reason)
    elif _THINKING_ALOUD.match(text):
        yield Fault((0, max((mark.end() for mark in _FINAL.finditer(text)), default=len(text))), reason)


def turns(text: str) -> Iterator[Fault]:
    """Everything in a transcript but the model's first answer."""
    if not any(map(text.lower().__contains__, _ROLE_CLUES)):
        return
    roles = [*_ROLE.finditer(text)]
    start = 0
    answer = next((role for role in roles if _ANSWERER.search(role[0])), None)
    if answer and (roles[0].start() <= len("<|begin_of_text|>") or _PROMPT.match(text)):
        opener = re.sub(r"<[^<>]*>", "", text[: roles[0].start()]).strip()
        if not opener or _PROMPT.match(opener):
            yield Fault((0, start := answer.end()), "This is the conversation that led to the caption.")
    if role := next((role for role in roles if role.start() > start), None):
        before = text[start : role.start()].rstrip(" ")
        # "Assistant: Jo Lee" is a credit, and what follows "The chat reads:" is in the image.
        is_talk = not role["plain"] or _TALK.match(text, role.end())
        if is_talk and before.endswith(tuple(".!?>\n")) and not before.rstrip().endswith(":"):
            yield Fault((role.start(), len(text)), "The conversation goes on after the caption.")


def opening(text: str) -> Iterator[Fault]:
    """The prompt said again, or "Sure! Here is a description:", and quotation marks around the rest."""
    echo = _PROMPT.match(text)
    start = len(text) - len(text[echo.end() :].lstrip()) if echo else 0
    if (preamble := _PREAMBLE.match(text, start)) and (end := preamble.end()):
        reason = "This is the prompt, said again." if echo else "This introduces the caption."
        if re.fullmatch(r'["“][^"“”]+["”]', text[end:]):
            yield from (Fault((0, end + 1), reason), Fault((len(text) - 1, len(text)), reason))
        elif text.endswith(", ", 0, end):  # "Sure, the image shows"
            yield Fault((0, end + 1), reason, text[end].upper())
        else:
            yield Fault((0, end), reason)


def closing(text: str) -> Iterator[Fault]:
    """An offer of more help, such as "Let me know if you need anything else!"."""
    tail = text[-LONGEST_CLOSING:].lower()
    if any(map(tail.__contains__, ("you", "know", "help", "hope", "anything", "feel free"))):
        offer = _OFFER.search(text, max(len(text) - LONGEST_CLOSING, 0))
        if (
            offer
            and not text.endswith(('"', "”"), 0, offer.end())
            and text.count('"', offer.start()) % 2 == 0
        ):
            yield Fault((offer.start(), len(text)), "This speaks to the reader, and describes nothing.")


def fence(text: str) -> Iterator[Fault]:
    """A code fence around the whole caption. One inside it may hold code that the image shows."""
    if text.startswith("```") and len(marks := [*_FENCE.finditer(text)]) <= 2:
        yield from (Fault(mark.span(), "The caption is in a code fence.") for mark in marks)
