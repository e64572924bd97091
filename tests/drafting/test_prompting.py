import pytest

from capmend.drafting.prompting import Brief, rambles
from capmend.errors import CapmendError
from capmend.results import Rules
from capmend.vlm import Reply


@pytest.mark.parametrize(
    ("reply", "finished", "draft"),
    [
        ("The image shows a bar chart. It is blue.", True, "A bar chart."),
        ("In this image, we can see a cat", True, "A cat."),
        ("This is a map of Spain.", True, "A map of Spain."),
        ('"A red sign."', True, "A red sign."),
        ("A dog on a beach, with a ball and a", False, "A dog on a beach."),
        ("A dog runs along the", False, "A dog runs."),
        ("iPhone on a desk.", True, "iPhone on a desk."),
        ("", True, ""),
    ],
)
def test_alt_text_is_one_whole_sentence_without_an_opener(reply, finished, draft):
    assert Brief("alt").draft(Reply(reply, finished)) == draft


@pytest.mark.parametrize("end", ["The mouse is next to", "2.", "3. **Mou", "- **Mouse**:", "### Sum"])
def test_a_paragraph_has_no_markdown_and_no_unfinished_end(end):
    reply = f"The image depicts a desk. On it are:\n\n### Items\n1. **Laptop**: A laptop is open.\n{end}"
    assert Brief("long").draft(Reply(reply, False)) == "A desk. A laptop is open."


def test_the_answer_to_a_prompt_keeps_its_layout_but_not_an_unfinished_end():
    brief = Brief(prompt="List what you see.")
    assert brief.draft(Reply("- a cat\n- a mat", True)) == "- a cat\n- a mat"
    assert brief.draft(Reply("The image shows a cat. It lies on", False)) == "The image shows a cat."


def test_only_the_second_try_bars_words():
    rules = Rules(banned="dog", neutral=True)
    assert not {"dog", "she"} & Brief().ask(rules, []).avoided
    assert {"dogs", "she", "kites"} <= Brief().ask(rules, [], doubted=["kite"]).avoided


def test_a_loop_is_told_from_a_paragraph_about_one_thing():
    assert rambles("A striped, domestic, domestic, tabby, domestic, domestic.")
    assert not rambles("A cat. The cat is grey. The cat sits. The cat has a tail.")


@pytest.mark.parametrize("brief", [{"style": "poem"}, {"prompt": " "}, {"style": "long", "prompt": "Why?"}])
def test_a_bad_brief_is_refused(brief):
    with pytest.raises(CapmendError):
        Brief(**brief)
