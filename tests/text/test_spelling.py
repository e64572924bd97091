from capmend.text.spelling import learn_spellings


def test_only_settled_capitals_within_a_sentence_are_learnt():
    captions = [
        "iPhone on a desk in Paris. Dogs sleep.",
        "A Frisbee and a TV",
        "a frisbee near Paris",
        "A DOG ON A DESK",
    ]
    assert learn_spellings(captions) == {"iphone": "iPhone", "paris": "Paris", "tv": "TV"}
