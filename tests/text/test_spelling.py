from capmend.text.spelling import learn_spellings


def test_only_settled_capitals_within_a_sentence_are_learnt():
    captions = [
        "iPhone on a desk in Paris. Dogs sleep.",
        "A Frisbee and a TV",
        "a frisbee near Paris",
        "A DOG ON A DESK",
    ]
    assert learn_spellings(captions) == {"iphone": "iPhone", "paris": "Paris", "tv": "TV"}


def test_spellings_are_kept_under_the_tokens_that_a_model_writes():
    caption = "A U.S. flag (big) on Main St. for £5. Near AT&T's mast"
    assert learn_spellings([caption]) == {"u.s.": "U.S.", "main": "Main", "st.": "St.", "at&t": "AT&T"}
