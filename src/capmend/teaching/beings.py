"""The nouns for people and animals, which are what most names belong to. The lists were written by hand."""

from capmend.text.english import word_set

_YOUNG = word_set("child kid toddler baby infant")
# For each word of a model's, the others by which a caption may speak of the same one.
_ALSO = {
    "dog": word_set("""
        puppy pup doggy beagle bulldog chihuahua collie corgi dachshund dalmatian greyhound hound husky
        labrador poodle pug retriever spaniel terrier
    """),
    "cat": word_set("kitten kitty tabby"),
    "horse": word_set("pony foal mare stallion"),
    "girl": _YOUNG,
    "boy": _YOUNG,
    "baby": _YOUNG | {"boy", "girl"},
    "woman": word_set("lady person"),
    "man": word_set("guy gentleman person"),
}
FAMILIAR = word_set("mum mom dad grandma grandpa")  # which serve as names too
PEOPLE = (
    _YOUNG
    | FAMILIAR
    | word_set("""
    man woman boy girl person people lady guy gentleman son daughter mother father wife husband
    brother sister friend grandmother grandfather grandson granddaughter aunt uncle niece
    nephew cousin partner colleague neighbour neighbor someone player
""")
)
BEINGS = PEOPLE.union(
    _ALSO,
    *_ALSO.values(),
    word_set("pet bird parrot rabbit bunny hamster cow sheep goat pig donkey bear elephant giraffe zebra"),
)


def alike(noun: str) -> frozenset[str]:
    """`noun`, and the other nouns that may mean the same person or animal."""
    if noun in _ALSO:
        return _ALSO[noun] | {noun}
    return frozenset([noun]).union(
        *({main} if noun == "person" else {main, *others} for main, others in _ALSO.items() if noun in others)
    )
