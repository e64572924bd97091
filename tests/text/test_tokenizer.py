import gzip
import json
import random
import re
import shutil
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capmend.errors import CapmendError
from capmend.text.english import DANGLING, FUNCTION_WORDS, article
from capmend.text.spans import find_words
from capmend.text.token_rules import split
from capmend.text.tokenizer import TOKENIZER, check_tokenizer, detokenize, tokenize

needs_java = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")

# What the official tokenizer gives, with a case for each rule and list entry.
OBSERVED = [
    ('A dog, a cat; and "a bird": all out!', "a dog a cat and a bird all out"),
    ("Wait... a dog...5 cats--5 rats - `there' --- no?", "wait a dog 5 cats 5 rats there no"),
    (
        "It's Bob's, we're in, I'm out, he'd go, I'll stay, they've left",
        "it 's bob 's we 're in i 'm out he 'd go i 'll stay they 've left",
    ),
    ("DON'T walk, you can't, the kids' 1950's toys", "do n't walk you ca n't the kids 1950 's toys"),
    ("You cannot, wanna, gonna, gotta", "you can not wan na gon na got ta"),
    (
        "Five o'clock, hors d'oeuvres, L'Oreal, O'Neill-Smith, po'boy",
        "five o'clock hors d'oeuvres l'oreal o'neill-smith po boy",
    ),
    (
        "Dunkin' Donuts, rock'n'roll, hook 'em, 'till then, ma'am",
        "dunkin' donuts rock 'n' roll hook 'em 'till then ma'am",
    ),
    ("Cars of the '80s, class of '99, bus '51'", "cars of the '80s class of 99 bus 51"),
    (
        "AT&T, M&Ms, black&white, A&amp;M, a &lt; b &gt; c&nbsp;&quot;d&quot; it&apos;s",
        "at&t m&m s black & white a&m a < b > c d it 's",
    ),
    ("A U.S. flag, a t.v., a D.V.D, a U.S.-made van", "a u.s. flag a t.v. a d.v.d a u.s.-made van"),
    ("On flickr.com, in the sky.People watch 350.org", "on flickr.com in the sky.people watch 350 org"),
    ("A sink., a tub.; a mat.", "a sink. a tub. a mat"),
    (
        "St. Ave. etc. Dr. Rd. Blvd. Mr. Co. Dept. Penn. Inc. Corp. Mrs. x",
        "st. ave. etc. dr. rd. blvd. mr. co. dept. penn. inc. corp. mrs. x",
    ),
    (
        "Bldg. Bros. Cos. Ct. ft. Jr. Ms. Mt. Ph. Prof. Univ. vs. Wed. Av. x",
        "bldg. bros. cos. ct. ft. jr. ms. mt. ph. prof. univ. vs. wed. av x",
    ),
    ("A bus on Main St.", "a bus on main st."),
    ("Tram No. 7 and no.5, but no. Not that", "tram no. 7 and no. 5 but no not that"),
    ("George W. Bush and the letter B.", "george w. bush and the letter b"),
    (
        "B. A b. An c. The d. This e. There f. It g. He h. She i. They j. In k. Two",
        "b a b an c the d this e there f it g he h she i they j in k. two",
    ),
    (
        "A 1 1/2 inch nail, 9/2/32, his/her b/w hat, a plate/ bowl",
        "a 1\u00a01/2 inch nail 9/2/32 his/her b/w hat a plate / bowl",
    ),
    (
        "A 3.5-inch disk, a 1,000-piece puzzle, 2.5mm, 4x4, 8am-4pm",
        "a 3.5-inch disk a 1,000-piece puzzle 2.5 mm 4x4 8am-4pm",
    ),
    (
        "$29.99, 37,000, 5:00pm, 6-8:30, -5, +9, .90, #5, 50%",
        "$ 29.99 37,000 5:00 pm 6-8 :30 -5 +9 .90 # 5 50 %",
    ),
    ("A t-shirt, an F-16, snake_case, air- and -gray", "a t-shirt an f-16 snake_case air and gray"),
    (
        "A (red) [big] {old} bus :-) :( ;)",
        "a -lrb- red -rrb- -lsb- big -rsb- -lcb- old -rcb- bus :--rrb- :-lrb- ;-rrb-",
    ),
    (
        "What?! **A** *b* __c__ >> d = e + f \\ g | h ~ i ^ j @ k",
        "what ?! ** a ** * b * __ c __ >> d = e + f \\ g | h ~ i ^ j @ k",
    ),
    ("<s> A <b>bold</b> dog<br/> <lora:name:0.8>", "<s> a <b> bold </b> dog <br/> <lora:name:0.8>"),
    (
        "See https://example.com/a?b=1, www.example.com/photos. Ask anna@example.com now",
        "see https://example.com/a?b=1 www.example.com/photos ask anna@example.com now",
    ),
    ("Sunset #beach by @anna_b", "sunset #beach by @anna_b"),
    ("The dog’s “ball” isn’t ‘his’ — or… «is» it – no", "the dog 's ball is n't his or is it no"),
    ("A café in São Paulo, İstanbul and Straße", "a café in são paulo i̇stanbul and straße"),
    (
        "£5, €6, ¥700, 99¢, ¼, 1½, ¾, 20°C, 3×4, Acme®",
        "# 5 $ 6 ¥ 700 99 cents 1/4 1 1/2 3/4 20 ° c 3 × 4 acme ®",
    ),
    ("Our dog 🐶 ❤\ufe0f 👨\u200d👩\u200d👧 ☀", "our dog ❤ ☀"),
    (
        "A soft\u00adware zero\u200bwidth non\u2011breaking hy\u2010phen",
        "a software zero width non\u2011breaking hy\u2010phen",
    ),
    ("一只狗在跑。两个人，在看。", "一只狗在跑 。 两个人 ， 在看 。"),
    (
        "Собака бежит, कुत्ता दौड़ रहा है। كلب يركض، สุนัขวิ่ง 개가 달린다.",
        "собака бежит कुत्ता दौड़ रहा है । كلب يركض ، สุนัขวิ่ง 개가 달린다",
    ),
]


def official(captions):
    """It looks past a caption's end, so each is followed by the same sentence."""
    peer = pytest.importorskip("pycocoevalcap.tokenizer.ptbtokenizer").PTBTokenizer()
    texts = {i: [{"caption": " ".join(one.split())}, {"caption": "A dog"}] for i, one in enumerate(captions)}
    return [tokens for tokens, _ in peer.tokenize(texts).values()]


@pytest.mark.parametrize(("text", "expected"), OBSERVED)
def test_tokens(text, expected):
    assert " ".join(tokenize(text)) == expected


@needs_java
def test_the_expected_tokens_are_the_official_ones(monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dfile.encoding=UTF-8")
    assert official([text for text, _ in OBSERVED]) == [tokens for _, tokens in OBSERVED]


@pytest.mark.parametrize(
    "space", ["\r", "\r\n", "\n", "\t", "\u2028", "\u2029", "\x85", "\x0b", "\x0c", "\u00a0"]
)
def test_any_white_space_is_a_space(space):
    assert tokenize(f"a dog{space}runs, No.{space}5") == ["a", "dog", "runs", "no.", "5"]


def test_hard_coco_captions(shared):
    lines = (shared / "scoring" / "tokenizer-cases.jsonl").read_text(encoding="utf-8").split("\n")
    cases = [json.loads(line) for line in lines if line]
    wrong = [case["ptb"] for case in cases if " ".join(tokenize(case["raw"])) != case["ptb"]]
    assert len(wrong) <= 0.001 * len(cases)
    assert all(re.search(r" [a-z]\.$| 'n ", tokens) for tokens in wrong)


@needs_java
@pytest.mark.parametrize("name", ["coco", "flickr30k"])
def test_real_captions_get_the_official_tokens(shared, name):
    with gzip.open(shared / "text" / f"{name}.jsonl.gz") as lines:
        captions = [caption for line in islice(lines, 0, None, 5) for caption in json.loads(line)["captions"]]
    pairs = zip(captions, official(captions), strict=True)
    assert sum(" ".join(tokenize(caption)) != tokens for caption, tokens in pairs) <= 1e-4 * len(captions)


def jumbles():
    chance = random.Random(0)
    pieces = [
        *"   ..,,'-/:&(aB1½’é🐶\n",
        "The ",
        "no",
        "St",
        "cannot",
        "n't",
        "dog",
        "1/2",
        "&amp;",
        "&nbsp;",
    ]
    return ["".join(chance.choices(pieces, k=chance.randint(1, 9))) for _ in range(20_000)]


def test_the_short_cuts_change_nothing():
    assert [text for text in jumbles() if tokenize(text) != split(text)] == []


def test_every_token_is_found_where_it_was_typed():
    texts = [text for text, _ in OBSERVED] + jumbles()[:3000]
    assert [text for text in texts if any(word.start == word.end for word in find_words(text))] == []


def test_only_compatible_tokenizers_are_accepted():
    check_tokenizer("model", "ptb-1")
    check_tokenizer("model", TOKENIZER)
    with pytest.raises(CapmendError, match="my-model was trained with the tokenizer 'bpe-1'"):
        check_tokenizer("my-model", "bpe-1")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text())
def test_any_text_gives_tokens_without_line_breaks_or_spaces(text):
    assert all(token and " " not in token and len(token.splitlines()) == 1 for token in tokenize(text))


def test_changing_the_result_does_not_change_the_next():
    tokenize("dog's").append("ball")
    assert tokenize("dog's") == ["dog", "'s"]


def test_long_runs_without_spaces_are_kept():
    assert tokenize("ab;" * 2000) == ["ab"] * 2000
    assert tokenize("कुत्ता" * 50) == ["कुत्ता" * 50]


@pytest.mark.parametrize(
    "text",
    [
        "A dog's ball.",
        "A man who can't swim and cannot run.",
        "A sign (red) for $5 at 50% off.",
        "A bus on main st.",
        "An owl with 1 1/2 wings.",
        "Vitamin a and an hour.",
        "T-shirts on a line.",
        "3d glasses.",
    ],
)
def test_detokenize_restores_what_people_write(text):
    assert detokenize(tokenize(text)) == text


def test_detokenize_options_and_agreement():
    tokens = ["a", "orange", "on", "an", "table"]
    assert detokenize(tokens) == "An orange on a table."
    assert detokenize(tokens, capital=False, full_stop=False) == "an orange on a table"
    assert (
        detokenize(["a", "old", "a", "inside", "view", "a", "underwater"])
        == "An old an inside view an underwater."
    )
    assert detokenize([]) == ""


@pytest.mark.parametrize(
    ("expected", "words"),
    [
        (
            "an",
            "owl Egg umbrella hour honour unusual unidentified uninformed x-ray SUV 8 18 80s urban",
        ),
        (
            "a",
            "dog horse unicorn uniform university european one-way utensil used urinal u-turn ewe 180 USB",
        ),
    ],
)
def test_article_goes_by_sound(expected, words):
    assert [word for word in words.split() if article(word) != expected] == []


def test_word_lists():
    assert {"a", "the", "and", "of", "with", "its"} <= DANGLING & FUNCTION_WORDS
    assert not {"on", "by", "her", "it", "up", "outside"} & DANGLING
    assert not {"dog", "two", "red"} & FUNCTION_WORDS
