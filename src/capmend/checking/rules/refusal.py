"""`refusal`: the captioner declined, got no image, or failed."""

from collections.abc import Iterator

from capmend.checking.rules.fault import Fault, pattern

OPENING = 200  # characters; a refusal comes in the first sentence or two

_IMAGE = r"(?:image|picture|photo|attachment)s?\b"
_CANNOT = r"""
    \bi(?: can ?not| can't| won't| will not| couldn't| could not| do not| don't
      |(?:'m| am| was) (?:unable|not \w+) to)
    (?: be able to| have the \w+ to| feel comfortable| actually| directly| really)?"""
_REFUSES = pattern(rf"""
    {_CANNOT} (?:(?:help|assist)(?: you)?(?: with (?:that|this|\w+ing|requests)|\.)
      |comply|fulfill?\b|do that\.
      |(?:describ|provid|generat|creat|writ|process|analy[sz]|view|see|access|open|identify|caption|continu
        |interpret|discuss|engag|produc|offer|answer|complet)\w*(?: or \w+)? (?:(?!in |how |why )\w+ ){{0,3}}
        (?:{_IMAGE}|content|captions?\b|descriptions?\b|request|that\.|this\.)
      |identify (?:or \w+ )?(?:real |the |this |specific )?(?:people|person|individuals|who))
    |^(?:i'm |i am )?(?:sorry|afraid|i apologi[sz]e|unfortunately),? (?:but )?{_CANNOT}
      (?: )(?:help|assist|describe|provide|process|share|identify|tell who|know who)
    |\bas an? (?:ai|(?:large )?language model|text-based)[\w -]{{0,25}}, i\b|\bi must decline
    |\bi(?:'m| am) (?:just |only )?an? (?:text-based|language model|large language|ai\b)
    |\bno {_IMAGE} (?:was |is |has been )?(?:attached|provided|uploaded|included|received)(?! to the (?!m))
    |\byou (?:haven't|didn't|did not|have not|forgot to) (?:attach|upload|provide|include|share)\w*
      \s\w+ {_IMAGE}
    |(?:^|[.!] |you )please (?:upload|provide|attach|share|re-?upload) (?:the|an) {_IMAGE}
    |^(?:it \w+ (?:like |that )?)?the {_IMAGE} (?:didn't|did not|failed to) (?:upload|load|come through)
    |^(?:this|the|your) (?:request|content|image|response|prompt) (?:was |has been |may )?
      (?:blocked|flagged|filtered|violates?|goes against)[^.]{{0,60}}(?:polic|safety|guideline)
    |^(?:很|非常)?(?:抱歉|对不起)[，,]?我(?:无法|不能)
""")
# Each refusal holds one of these, which are much quicker to look for.
_CLUES = (
    " i ", " i'", " i’", " no ", "you ", "please", "load", "come through", "polic", "safety", "guideline",
    "我",
)  # fmt: skip
_FAILS = pattern(r"""
    [\[{\s"]{0,9}(?:(?:api |http |server )?error(?: code)?(?:"? ?:|\]| \d{3}(?:$|:| -))|detail" ?:
    |error (?:processing|generating|loading|calling|during|while)\b|(?-i:[\w.]{1,60}(?:Error|Exception))[:(]
    |traceback \(most recent|<!doctype html|<html|https?connectionpool|cuda (?:out of memory|error)
    |an? (?:\w+ )?error (?:has )?occurred|you exceeded your
    |(?:failed|unable) to (?:generate|process|load|caption)
    |(?:http(?:/[\d.]+)? )?(?:[45]\d\d:? )?(?:internal server error|bad gateway|bad request
      |service unavailable|gateway time-?out|too many requests|(?:request |read |connection )timed out
      |connection (?:error|refused)|rate limit (?:exceeded|reached)|quota exceeded|resource.exhausted
      |(?:invalid|incorrect) api key
      |(?<=\d )(?:not found|forbidden|unauthorized|(?:client|server) error))(?:$|[.:,;!(\n]| for | provided))
""")


def refusal(text: str) -> Iterator[Fault]:
    opening = text[:OPENING].partition('"')[0].partition("“")[0].lower()  # a sign may say anything
    match = any(map(f" {opening}".__contains__, _CLUES)) and _REFUSES.search(opening)
    if _FAILS.match(text):
        yield Fault((0, len(text)), "This is an error message, not a caption.", None)
    elif match and not opening.endswith((" '", "‘", ": "), 0, match.start()):
        yield Fault((0, len(text)), "The captioner refused, or saw no image.", None)
