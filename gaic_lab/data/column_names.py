"""What columns are usually called."""

import re

from gaic_lab.tasks.spelling import truth_of

_LABEL = re.compile(
    r"(gold)?labels?|is(duplicate|paraphrase|match|similar)|duplicate|target|quality|match|class|y"
    r"|标签|标注|类别|是否(相似|匹配|相同|重复)"
)
_ID = re.compile(r"(test|pair|row|sample)?(id|idx|index)|guid|编号|序号")
_TEXT = r"(?:sentence|sent|text|question|query|string|seq|ids|tokens|title|q|s|句子|文本|问题|问句|查询|语句)"
SIDES = {
    role: re.compile(rf"{_TEXT}(?:{marks})|(?:{marks}){_TEXT}|{alone}")
    for role, marks, alone in (
        ("a", "1|a|一|left|first", "a|left|premise"),
        ("b", "2|b|二|right|second", "b|right|hypothesis"),
    )
}
ROLES = {**SIDES, "label": _LABEL, "id": _ID}
NUMBER = re.compile(r"[-+]?[\d.,]+")
KEY = re.compile(r"[A-Za-z_-]*\d[\w-]*", re.ASCII)
"""What an id or a key looks like."""
# Words that columns are named with. A row of them may still be data, unlike a row of the names above.
_COLUMN_WORD = (
    r"question|answer|query|title|doc|document|passage|text|sentence|context|response|reply|source|target|src|tgt"
    r"|candidate|anchor|utterance|prompt|claim|evidence|input|output|content|description|column|col|field|unnamed"
    r"|问题|回答|答案|问句|文本|句子|查询|标题|候选|输入|输出|回复|文档|内容|语句|原句|描述|字段"
)
_COLUMN_PHRASE = re.compile(rf"(?:{_COLUMN_WORD})+(?:\d{{1,2}}|[ab一二])?|[vxc]\d{{1,2}}")

Names = dict[str, str | int]
"""The column of each role, by its name or, where it has none, by its number from 1."""


def is_truth(cell: str) -> bool:
    """Whether the cell is 0 or 1, or a word such as `yes`."""
    return truth_of(cell) in (0, 1)


def plain_name(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def are_unlike(columns: Names) -> bool:
    """Whether the two texts' columns have names of different kinds, unlike `question1` and `question2`."""
    names = [name for side in SIDES if isinstance(name := columns.get(side), str)]
    return len({re.sub(r"left|right|first|second|[012一二]|^[ab]|[ab]$", "", plain_name(name)) for name in names}) > 1


def is_role_name(cell: str) -> bool:
    """Whether the cell is a usual name for a text, a label or an id, such as `sentence1`."""
    name = plain_name(cell)
    return any(usual.fullmatch(name) for usual in ROLES.values())


def is_column_phrase(cell: str) -> bool:
    """Whether the cell is made wholly of words that columns are named with, such as `doc_title` or `问题`."""
    return is_role_name(cell) or bool(_COLUMN_PHRASE.fullmatch(plain_name(cell)))


def has_column_word(cell: str) -> bool:
    """Whether one of the words that columns are named with is in the cell."""
    return bool(re.search(rf"(?<![a-z])(?:{_COLUMN_WORD})s?(?![a-z])|[问句][12ab]?$", cell.casefold()))


def suggests_label(name: str) -> bool:
    """Whether a column's name says that it is a judgement of the pair."""
    words = r"label|simil|same|dup|match|paraphr|rel(at|ev)|equiv|score|judg|rating|grade|stance|entail|verdict|gold"
    return bool(re.search(rf"{words}|标签|相似|匹配|相同|重复|评分|得分|分数|相关|关系", name.casefold()))


def suggests_id(name: str) -> bool:
    """Whether a column's name says that it numbers or names things, as `qid` and `doc_id` do."""
    return bool(_ID.fullmatch(plain_name(name)) or re.search(r"(^|[\W_]|^[a-z])(?i:id|idx)\d?$|[a-z]I[Dd]$", name))


def suggests_bookkeeping(name: str) -> bool:
    """Whether a column's name says that it is about where a row came from, or how it is to be used."""
    return bool(re.search(r"fold|split|source|weight|lang|domain|categ|topic|来源|权重", name.casefold()))
