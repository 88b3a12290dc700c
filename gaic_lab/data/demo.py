"""Synthetic voice-assistant queries in the competition's format, for the demo and the tests."""

import random
from dataclasses import dataclass
from pathlib import Path

from gaic_lab.files import write_text

# A slot's values, each with its synonyms.
_SLOTS = {
    "city": "beijing/peking shanghai shenzhen chengdu wuhan xian guangzhou hangzhou nanjing harbin",
    "day": "today tomorrow monday friday sunday weekend",
    "hour": "six seven eight nine ten noon/twelve",
    "genre": "jazz rock pop classical folk rap/hiphop blues opera",
    "person": "mum/mother dad boss sister brother doctor teacher grandma",
    "device": "light/lamp tv heater fan torch bluetooth wifi radio",
    "app": "camera maps calendar mail/email notes browser gallery calculator",
    "dish": "noodles dumplings rice soup tofu pancakes hotpot duck",
}
# Neighbouring intents share their slots, and so make hard negatives.
_INTENTS = (
    ("weather in {city} {day}", "what is the {city} forecast for {day}", "will it rain {day} in {city}"),
    ("trains to {city} {day}", "book a ticket to {city} for {day}", "how do i get to {city} {day}"),
    ("set an alarm for {hour} {day}", "wake me at {hour} {day}", "{day} alarm at {hour}"),
    ("cancel the alarm for {hour} {day}", "do not wake me at {hour} {day}", "delete my {day} alarm at {hour}"),
    ("play some {genre}", "i want to hear {genre} music", "put on {genre} songs"),
    ("stop the {genre}", "no more {genre} music", "skip {genre} songs"),
    ("call my {person}", "phone {person}", "i want to talk to my {person}"),
    ("text my {person}", "message {person}", "i want to write to my {person}"),
    ("turn on the {device}", "switch the {device} on", "enable {device}"),
    ("turn off the {device}", "switch the {device} off", "disable {device}"),
    ("open {app}", "launch the {app} app", "show me {app}"),
    ("close {app}", "quit the {app} app", "exit {app}"),
    ("how do i cook {dish}", "recipe for {dish}", "teach me to make {dish}"),
    ("order {dish}", "delivery of {dish}", "where can i buy {dish}"),
)
_OPENINGS = ("", "please", "hey", "can you", "xiaobu", "hi", "ok", "now", "hello", "um", "so", "well")
_ENDINGS = ("", "please", "thanks", "quickly", "again", "ok", "then", "now")
_WRONG_LABELS = 0.03

Meaning = tuple[int, dict[str, str]]


@dataclass(frozen=True)
class Demo:
    """Synthetic train and test rows."""

    train: list[tuple[str, str, int]]
    test: list[tuple[str, str]]
    wrong: list[int]
    """The train rows whose labels were flipped."""

    def write(self, folder: Path) -> None:
        """Write train.tsv and test.tsv into `folder`. A file that is there already stays."""
        for name, rows in (("train.tsv", self.train), ("test.tsv", self.test)):
            if not (folder / name).exists():
                write_text(folder / name, "".join("\t".join(map(str, row)) + "\n" for row in rows))


def generate(train_rows: int = 2400, test_rows: int = 600, seed: int = 0) -> Demo:
    rng = random.Random(seed)
    ids: dict[str, int] = {}

    def meaning() -> Meaning:
        intent = rng.randrange(len(_INTENTS))
        used = [slot for slot in _SLOTS if f"{{{slot}}}" in _INTENTS[intent][0]]
        return intent, {slot: rng.choice(_SLOTS[slot].split()) for slot in used}

    def near_miss(intent: int, slots: dict[str, str]) -> Meaning:
        if rng.random() < 0.3:
            return intent ^ 1, slots
        slot = rng.choice(list(slots))
        return intent, slots | {slot: rng.choice([value for value in _SLOTS[slot].split() if value != slots[slot]])}

    def say(intent: int, slots: dict[str, str]) -> str:
        query = rng.choice(_INTENTS[intent]).format(**{k: rng.choice(v.split("/")) for k, v in slots.items()})
        words = f"{rng.choice(_OPENINGS)} {query} {rng.choice(_ENDINGS)}".split()
        return " ".join(str(ids.setdefault(word, len(ids) + 1)) for word in words)

    rows: list[tuple[str, str, int]] = []
    while len(rows) < train_rows + test_rows:
        first = meaning()
        sentence = say(*first)
        for _ in range(rng.choice((1, 1, 1, 2, 3))):  # A sentence recurs, as in real logs.
            draw = rng.random()
            second = first if draw < 0.4 else near_miss(*first) if draw < 0.7 else meaning()
            rows.append((sentence, say(*second), int(first == second)))
    rng.shuffle(rows)
    wrong = sorted(rng.sample(range(train_rows), round(_WRONG_LABELS * train_rows)))
    for row in wrong:
        rows[row] = (*rows[row][:2], 1 - rows[row][2])
    return Demo(rows[:train_rows], [row[:2] for row in rows[train_rows : train_rows + test_rows]], wrong)
