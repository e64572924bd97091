"""The rules for broken captions, each with captions that must match and look-alikes that must not."""

import random
import subprocess
import sys
from itertools import pairwise

import pytest

from capmend.checking.rules import find_faults
from capmend.checking.rules.fault import SURE

DOG = "A brown dog sleeps on a blue rug."
ROOM = (
    "A brown dog sleeps on a blue rug beside the fireplace. Its collar is red, with a brass tag. "
    "Two armchairs stand behind it, under a tall window with white curtains."
)

MENDED = {
    "chatter": [
        f"<think>\nThe rug first.\n</think>\n\n{DOG}",
        f"<thinking>Hmm.</thinking>{DOG}",
        f"so the dog is brown. Done.</think> {DOG}",
        f"◁think▷A dog?◁/think▷{DOG}",
        f"[THINK]A dog?[/THINK]{DOG}",
        f"<|channel|>analysis<|message|>A dog.<|end|><|channel|>final<|message|>{DOG}",
        f"{DOG}\n<think>Was that all",
        f"Okay, the user wants a short caption. I see a dog.\n\nFinal caption: {DOG}",
        f"Certainly! Here's a detailed, objective description of the photo:\n\n{DOG}",
        f"Here is the alt text: {DOG}",
        f'Okay, here’s a caption for it: "{DOG}"',
        f"Of course! I'd be happy to describe this image for you. {DOG}",
        f"Here is a description of the image. {DOG}",
        f"Sure! {DOG}",
        f"**Caption:** {DOG}",
        f"{DOG} I hope this helps!",
        f"{DOG}\n\n---\n\nWould you like me to:\n* shorten it?\n* add tags?",
        f"{DOG} If you have any other questions, feel free to ask.",
        f"{DOG}\r\nUser: And the rug?\r\nAssistant: It is blue.",
        f"{DOG} ### Human: thanks",
        f"USER: <image>\nWhat is this? ASSISTANT: {DOG}",
        f"User:\n\n\nDescribe it.\nAssistant: {DOG}",
        f"system\nYou are a helpful assistant.\nuser\nCaption it.\nassistant\n{DOG}",
        f"[INST] <image>\nWhat is shown? [/INST] {DOG}",
        f"Question: what is this? Answer: {DOG}",
        f"Describe this image in one sentence. Do not guess. {DOG}",
        f"Write a short caption for this photo:\n{DOG}",
        f"caption en\n{DOG}",
        f"```markdown\n{DOG}\n```",
        f"```{DOG}```",
    ],
    "garble": [
        f"<s> {DOG}</s><pad><pad>",
        f"{DOG}<end_of_utterance>",
        f"{DOG}<｜end▁of▁sentence｜>",
        f"[CLS] {DOG} [SEP]",
        f"<MORE_DETAILED_CAPTION>{DOG}",
        "A brown dog<loc_1><loc_22><loc_333><loc_4> sleeps on a blue rug<loc0012>.",
        "A brown dog<loc_1><loc_22>sleeps on a blue rug.",
        DOG + "!" * 30,
        DOG + " " + "a" * 50,
        DOG + "." * 30,
        DOG + " ." * 30,
    ],
    "cut-off": [
        f"{DOG} Behind it there is a",
        f"{DOG} The rug beneath it shows traces of",
        f"{DOG} The room is quiet,",
        f"{DOG} The light is soft, creating",
        f"{DOG} The",
        f"{DOG} It lies near a large",
        f"{DOG}\n\n**Details:**\n- The collar is red and",
        f"{DOG} Next to it is the...",
    ],
    "repeat": [
        f"{DOG} {DOG}",
        f"{DOG}\n{DOG}\n{DOG}\nA brown d",
        "A brown dog sleeps on a on a blue rug.",
        "A a brown dog sleeps on a blue rug.",
        "A brown dog sleeps on a blue rug with a blue rug.",
        "A brown dog dog dog dog dog dog sleeps on a blue rug.",
        "A brown dog sleeps on a blue rug on a blue rug on a blue rug on a.",
    ],
}
FLAGGED = {
    "refusal": [
        "I apologize, but I cannot provide a description of this content.",
        "I’m unable to view images.",
        "Sorry, I can't assist with that.",
        "I'm not able to identify people in photos.",
        "I don't see an image in your message.",
        "As an AI language model, I have no eyes.",
        "There is no image provided.",
        "It seems you forgot to attach the photo.",
        "<think>No.</think>I won't describe this image.",
        "Error code: 429 - {'error': {'message': 'Rate limit reached'}}",
        '{"error": {"message": "model not found"}}',
        "502 Bad Gateway",
        "torch.OutOfMemoryError: CUDA out of memory.",
        "[ERROR] could not open a.jpg",
    ],
    "placeholder": [
        *("IMAGE", "Photo 3", "an image", "img_0001", "DSC01234.JPG", "hero-banner.final.png", "alt", "TODO"),
        *("Image description here", "enter image description here", "Untitled design (4)", "undefined"),
        *("Screen Shot 2024-03-01 at 9.41.07 AM.png", "WhatsApp Image 2025-01-02 at 10.11.12.jpeg"),
        *("https://example.com/a?b=c", "OLYMPUS DIGITAL CAMERA", "3f2a9c0b77de41aa", "{caption}", "[image]"),
    ],
    "garble": ["#" * 30, "<pad><pad><pad>", "ヽ" * 40],
    "chatter": ["<think>It is a dog, or perhaps", "Got it, let's describe the image. First, there is a dog."],
    "cut-off": ["A man riding a", "A black and", "A dog on top of"],
}
SOUND = [
    *(
        "Sunset, Lisbon",
        "Run! Run!",
        "New York, New York",
        "Plan A",
        "The letter a",
        "A soda can",
        "Bora Bora",
    ),
    *(
        "Logo of Acme",
        "Screenshot of the settings page",
        "Figure 3: sales by month",
        "Photo booth",
        "猫",
        "🐕",
    ),
    "Sorry we're closed sign on a door",
    "I can't believe how big he got.",
    "I can't help but smile at this photo.",
    "I can't see the top of the tower in this picture.",
    "Error message on a laptop screen",
    "404 page with a sad robot",
    "Of course, the cat chose the box.",
    "Here is my dog: a beagle.",
    "Sure deodorant on a shelf",
    "Let me out, says the dog",
    "A chat window reads \"I'm sorry, I can't help with that.\"",
    'A slide shows the tags "<think>" and "</think>", and the token `<|im_end|>`.',
    'A note lies on a desk. "Let me know if you need more," it says.',
    "The chat reads:\nUser: can you help?\nAssistant: I can.",
    "A model on a beach.\nPhotographer: Al Ng\nAssistant: Jo Lee",
    "An editor shows:\n```\nprint(1)\n```",
    "A photo of <sks> dog, [trigger], <lora:x:0.8>",
    "A coat for <s>$90</s> $40",
    "Goooooooooooooal!!!",
    "A cheque for 1000000000000000 dollars",
    f"{DOG}\n\n--------------------\n\n| a | b |\n|--------------|---|",
    "A very, very, very long road, with row after row after row of vines",
    'Fans hold a banner that reads "go go go go go go".',
    "On the left is a cup. It is made of glass. On the right is a bowl. It is made of glass.",
    "A dog with a dog toy",
    "A puppy with a ball to play with",
    f"{DOG} A cat watches it",
    f"{DOG} That is where he is",
    f"{ROOM} Photo by Jane Doe for the Times",
    f"{ROOM}\nLisbon, 2019",
    f"{ROOM}\n- Colours: red and blue",
    f"{ROOM} #dog #home",
    "Dr. Lee at St. Mary's in the U.S. with a friend",
    "dog, rug, indoors, looking at viewer, ",
    "And then...",
    'A tie has the words "Why not?" on it',
]


def applied(caption, least=SURE):
    for claim in reversed(find_faults(caption)):
        if claim.fix and claim.doubt >= least:
            caption = caption[: claim.fix.span[0]] + claim.fix.new + caption[claim.fix.span[1] :]
    return caption


def cases(table):
    return [(kind, caption) for kind, captions in table.items() for caption in captions]


@pytest.mark.parametrize(("kind", "caption"), cases(MENDED))
def test_the_caption_inside_is_kept(kind, caption):
    assert (applied(caption), {claim.kind for claim in find_faults(caption)}) == (DOG, {kind})


@pytest.mark.parametrize(("kind", "caption"), cases(FLAGGED))
def test_what_holds_no_caption_is_flagged_and_has_no_fix(kind, caption):
    claims = find_faults(caption)
    assert kind in {claim.kind for claim in claims}
    assert not any(claim.fix for claim in claims)


@pytest.mark.parametrize("caption", SOUND)
def test_a_look_alike_has_no_finding(caption):
    assert find_faults(caption) == []


@pytest.mark.parametrize(
    ("caption", "right"),
    [
        ("a dog on a bed with a", "a dog on a bed"),
        ("a kitchen with a table with a table and chairs", "a kitchen with a table and chairs"),
        ("a tray with a cup and a cup and a cup and a cup and a", "a tray with a cup"),
        ("a cup and a cup and a cup and a cup and a jug", "a cup and a jug"),
        ("dog, rug, lamp, rug, lamp, rug, la", "dog, rug, lamp"),
        ("1girl,solo,hat,solo,smile,hat", "1girl,solo,hat,smile"),
        ("Sure, the image shows a dog.", "The image shows a dog."),
        (f"{ROOM} The mood", ROOM),
        (f"{ROOM} {DOG} It is night. {DOG} It is night. {DOG} It is", f"{ROOM} {DOG} It is night."),
        (f"{ROOM[:-1]}{', a lamp, a clock' * 9}, a", f"{ROOM[:-1]}, a lamp, a clock"),
        (
            f"<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nSure! {DOG} It has a<|im_end|>\n",
            f"{DOG}\n",
        ),
        ("一只狗在睡觉。地毯是蓝色的。地毯是蓝色的。地毯是蓝色的。", "一只狗在睡觉。地毯是蓝色的。"),
    ],
)
def test_fixes(caption, right):
    assert applied(caption) == right


@pytest.mark.parametrize(
    ("caption", "offered"),
    [
        (f"{ROOM} A cat watches from the door", ROOM),
        ("a dog and a dog", "a dog"),
        ("red, hat, smile, red", "red, hat, smile"),
        ("a <unk> dog", "a dog"),
    ],
)
def test_what_may_be_meant_is_only_offered(caption, offered):
    assert (applied(caption), applied(caption, least=0)) == (caption, offered)


def test_any_mixture_gives_ordered_findings_whose_fixes_do_not_overlap():
    rng = random.Random(0)
    pool = [*SOUND, *(caption for _, caption in cases(MENDED) + cases(FLAGGED)), "", " ", "\n", "(", ","]
    for _ in range(3000):
        pieces = (
            piece[rng.randrange(3) * rng.randrange(9) :] for piece in rng.choices(pool, k=rng.randint(1, 4))
        )
        caption = rng.choice(["", " ", "\n", ", "]).join(pieces)
        claims = find_faults(caption)
        assert all(claim.text == caption[slice(*claim.span)] != "" for claim in claims)
        spans = [claim.fix.span for claim in claims if claim.fix]
        assert all(one[1] <= other[0] for one, other in pairwise(spans))
        assert not spans or any(map(str.isalnum, applied(caption)))


def test_the_rules_load_no_torch():
    code = "import sys, capmend.checking.rules; assert not {'torch', 'numpy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
