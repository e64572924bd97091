import pytest

from capmend.checking.checker import Checker
from capmend.checking.draft import Draft
from capmend.checking.enforcing import enforce
from capmend.checking.judge import default_judge
from capmend.results import Rules
from capmend.text.diff import apply


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man ties his shoe.", "A person ties their shoe."),
        ("A man and a woman dance.", "Two people dance."),
        ("A little girl hugs her mother.", "A little child hugs their parent."),
        (
            "An old lady waves. She is smiling and holds a hat.",
            "An old person waves. They are smiling and hold a hat.",
        ),
        ("A female surfer falls.", "A surfer falls."),
        ("Two policemen watch her.", "Two police officers watch them."),
        ("A baby boy sleeps.", "A baby sleeps."),
        ("The ladies' hats are red.", "The people's hats are red."),
        ("A child in a cowboy hat meets Iron Man.", None),
        ('A door marked "Men".', None),
    ],
)
def test_people_lose_their_gender_and_nothing_else(text, expected):
    checker, draft = Checker(None, None, default_judge()), Draft(text)
    assert enforce(checker, None, draft, Rules(neutral=True)) == []
    assert apply(text, draft.edits) == (expected or text)
