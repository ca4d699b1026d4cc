"""Forms in which secrets appear, and harmless look-alikes, from tests/data/secrets. All are model-written.

A line is one form: ⏎ is a line break, ␛ starts a colour code, and `§hex` and its like are filled in at run time.
A checksum splits the forms into a half to tune on and a half to measure with. Do not tune on the second.
"""

import random
import re
import string
import zlib
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "data" / "secrets"
ALNUM = string.ascii_letters + string.digits
WORDS = ["harbour", "maple", "falcon", "winter", "copper", "lantern", "tiger", "meadow"]
PASSWORD_SETTINGS = [
    "DB_PASSWORD=§",
    "password: §",
    "export SMTP_PASS='§'",
    '{"password": "§"}',
    "deploy --password § --yes",
    "the staging password is §",
]


def forms(name, tuning):
    lines = (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    half = [line for line in lines if zlib.crc32(line.encode()) % 2 != tuning]
    return [line.replace("⏎", "\n").replace("␛", "\x1b") for line in half]


def invented(kind, chance):
    def drawn(alphabet, length):
        return "".join(chance.choices(alphabet, k=length))

    word, number = chance.choice(WORDS), chance.randrange(10, 2030)
    return {
        "random": drawn(ALNUM, chance.choice([11, 16, 24, 32])),
        "hex": drawn("0123456789abcdef", 32),
        "base64": drawn(ALNUM + "+/", 43) + "=",
        "upper": drawn(string.ascii_uppercase + "234567", 16),
        "uuid": "-".join(drawn("0123456789abcdef", length) for length in (8, 4, 4, 4, 12)),
        "digits": drawn(string.digits, 6),
        "word": chance.choice([f"{word}{number}", f"{word.title()}{number}!", f"{word.title()}#{number}"]),
        "plain": word + chance.choice(WORDS),
        "phrase": " ".join(chance.sample(WORDS, 4)),
    }[kind]


def hard_secrets(tuning):
    """Pairs of a text and the part of it that must vanish."""
    for form in forms("secret", tuning):
        mark = re.search(r"§(base64|[a-z]+)", form)
        secret = invented(mark[1], random.Random(form))
        yield form.replace(mark[0], secret), secret


def random_passwords(seed, count=600):
    """As a password manager makes them, with any punctuation."""
    chance = random.Random(seed)
    for number in range(count):
        alphabet = ALNUM + chance.choice(["", "!@#$%^&*", string.punctuation])
        secret = "".join(chance.choices(alphabet, k=chance.randint(12, 24)))
        yield PASSWORD_SETTINGS[number % len(PASSWORD_SETTINGS)].replace("§", secret), secret


def is_stored(secret, scrubbed):
    """Four characters in a row are too many."""
    left = scrubbed.replace("[REDACTED]", "\0")
    return any(secret[start : start + 4] in left for start in range(len(secret) - 3))
