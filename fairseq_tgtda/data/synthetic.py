"""The demo's synthetic corpus: a small English, and an invented language with agreement and another word order.

    the old dogs see a bird   ->   kanoi velloi loi avam unam videnti

Articles and adjectives follow their noun and agree with it in gender, number and case. The verb comes last, agrees
with the subject, and takes any negation as a suffix.
"""

import random
from pathlib import Path

from ..utils.files import write_lines

_NOUNS = {
    "o": {"dog": "kan", "king": "reg", "horse": "kaval", "farmer": "agrik", "sailor": "naut", "lion": "leon"},
    "a": {"bird": "av", "queen": "regin", "cat": "fel", "girl": "puel", "goat": "kapr", "teacher": "magistr"},
    "u": {"robot": "mekan", "whale": "ket", "ghost": "umbr", "spider": "aran", "giant": "gigant", "frog": "ran"},
}
_ADJECTIVES = {"old": "vell", "young": "juven", "small": "parv", "tall": "alt", "red": "rubr", "happy": "felik"}
_VERBS = {"see": "vid", "like": "am", "follow": "sek", "help": "adjuv", "find": "trov", "call": "vok", "feed": "nutr"}


def _generate_noun_phrase(rng: random.Random, case: str) -> tuple[list[str], list[str], bool]:
    gender = rng.choice(list(_NOUNS))
    noun, plural, definite = rng.choice(list(_NOUNS[gender])), rng.random() < 0.5, rng.random() < 0.5
    adjectives = rng.sample(list(_ADJECTIVES), rng.choice((0, 1, 1, 2)))
    article = "the" if definite else "some" if plural else "an" if [*adjectives, noun][0][0] in "aeiou" else "a"
    stems = [_NOUNS[gender][noun], *(_ADJECTIVES[word] for word in reversed(adjectives)), "l" if definite else "un"]
    suffix = gender + ("i" if plural else "") + case
    return [article, *adjectives, noun + "s" if plural else noun], [stem + suffix for stem in stems], plural


def _generate_pair(rng: random.Random) -> tuple[str, str]:
    (subject_source, subject_target, plural), (object_source, object_target, _) = (
        _generate_noun_phrase(rng, ""),
        _generate_noun_phrase(rng, "m"),
    )
    verb, negated = rng.choice(list(_VERBS)), rng.random() < 0.3
    english = ["do" if plural else "does", "not", verb] if negated else [verb if plural else verb + "s"]
    invented = _VERBS[verb] + ("enti" if plural else "et") + ("ne" if negated else "")
    return " ".join([*subject_source, *english, *object_source]) + ".", " ".join(
        [*subject_target, *object_target, invented]
    ) + "."


def write_corpus(directory: Path, pairs: int = 4000, held_out: int = 200, seed: int = 1) -> None:
    """Write {train,valid,test}.{en,xx} to `directory`, with `pairs` and `held_out` lines. No sentence appears twice."""
    rng = random.Random(seed)
    corpus: dict[str, str] = {}
    while len(corpus) < pairs + 2 * held_out:
        source, target = _generate_pair(rng)
        corpus[source] = target
    for language, lines in (("en", list(corpus)), ("xx", list(corpus.values()))):
        for name, part in (("train", lines[:pairs]), ("valid", lines[pairs:-held_out]), ("test", lines[-held_out:])):
            write_lines(directory / f"{name}.{language}", part)
