"""Find the periods that a text names, in English and Chinese."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import NamedTuple

from llmwiki.model import Period

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NUMBERS = {"a": 1, "an": 1, "couple": 2, "few": 3, "几": 3, "两": 2, "日": 7, "天": 7}
_SPELLED = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_NUMBERS |= {word: number for number, word in enumerate(_SPELLED.split("|"), 1)}
_NUMBERS |= dict(zip("一二三四五六七八九", range(1, 10), strict=True))
_UNITS = {"天": "day", "日": "day", "周": "week", "星期": "week", "礼拜": "week", "月": "month", "年": "year"}
_UNITS |= {"周末": "weekend", "季度": "quarter"}
_UNIT_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}
_NAMED = {
    "day before yesterday": ("day", 2), "yesterday": ("day", 1), "last night": ("day", 1), "today": ("day", 0),
    "tonight": ("day", 0), "this morning": ("day", 0), "this afternoon": ("day", 0), "this evening": ("day", 0),
    "大前天": ("day", 3), "前天": ("day", 2), "昨天": ("day", 1), "昨日": ("day", 1), "昨晚": ("day", 1),
    "今天": ("day", 0), "今日": ("day", 0), "今早": ("day", 0), "今晚": ("day", 0),
    "前年": ("year", 2), "去年": ("year", 1), "今年": ("year", 0),
    "week before last": ("week", 2), "month before last": ("month", 2), "year before last": ("year", 2),
}  # fmt: skip
_STEPS_BACK = {"this": 0, "last": 1, "previous": 1, "这": 0, "本": 0, "上": 1, "上上": 2, "今": 0, "去": 1, "前": 2}

# What only looks like a date. Matched with its case, and blanked before any rule runs.
_LOOKALIKE = re.compile(
    r"""(?: (?<=[Tt]his\ ) | (?<=\d\ )(?<!on\ \d\ )(?<!on\ \d\d\ ) ) may (?=\ [a-z])  # The verb.
    | recent (?=\ call\ (?:last|first)) | (?<=[Ll]east[ -]) [Rr]ecently | 最近(?=邻)
    | (?<=[a-zA-Z][._]) [Tt]oday | (?:[Tt]o|[Yy]ester)day (?=[(_])  # Code.
    | \d{4} (?=\ ?(?:tokens|bytes|ms|words|lines|characters|rows|steps)\b)
    | (?<=[之以目当提])前(?=[天年]) | (?<=如)今 | (?<=过)去(?=年) | (?<=[基版成日文脚根样])本 | (?<=[以马线早晚网加])上
    | 周(?=期) | 几(?=月) | (?<=[周期拜])(?:一(?=[直共起些切定般样次])|[二两三四五六](?=次)|天(?=[天气]))""",
    re.VERBOSE,
)

_MONTH = r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
_MONTH += r"sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_WEEK = r"(?:week|wk|w|kw)[- ]?(?P<week>\d\d?)\b"
_QUARTER = r"q(?P<quarter>[1-4])\b"
_COUNT = rf"(?P<count>\d{{1,3}}|an?|{_SPELLED}|(?:a )?(?:few|couple)(?: of)?)"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_ZH_NUMBER = r"(?:\d{1,3}|[一二两三四五六七八九十几]{1,3})"
_ZH_UNIT = r" ?个?(?P<unit>天|周|星期|礼拜|月|年)"


class Mention(NamedTuple):
    period: Period
    start: int
    end: int
    relative: bool  # "Last week" means nothing inside an old note, but "March 2024" does.


class _Clock(NamedTuple):
    today: date
    days_back: int


_Fields = dict[str, str]


def _number(word: str) -> int:
    word = word.removeprefix("a ").removesuffix(" of")
    if word.isdecimal():
        return int(word)
    tens, ten, ones = word.partition("十")
    return _NUMBERS.get(tens, 1) * 10 + _NUMBERS.get(ones, 0) if ten else _NUMBERS.get(word, 3)


def _calendar(unit: str, back: int, today: date) -> Period:
    """The whole day, week, month, quarter or year that lies so many before today's. Weeks start on Monday."""
    unit = _UNITS.get(unit, unit)
    if unit == "day":
        return Period(today - timedelta(back), today - timedelta(back))
    if unit in ("week", "weekend"):
        monday = today - timedelta(today.weekday() + 7 * back)
        return Period(monday + timedelta(5 if unit == "weekend" else 0), monday + timedelta(6))
    if months := {"month": 1, "quarter": 3}.get(unit):
        year, month = divmod(today.year * 12 + ((today.month - 1) // months - back) * months, 12)
        first = date(year, month + 1, 1)
        return Period(first, (first + timedelta(31 * months)).replace(day=1) - timedelta(1))
    return Period(date(today.year - back, 1, 1), date(today.year - back, 12, 31))


def _absolute(fields: _Fields, clock: _Clock) -> Period:
    if "quarter" in fields:
        month = 3 * _number(fields["quarter"]) - 2
        year = int(fields.get("year", clock.today.year - (month > clock.today.month)))
        return _calendar("quarter", 0, date(year, month, 1))
    if "week" in fields:
        return _calendar("week", 0, date.fromisocalendar(int(fields["year"]), int(fields["week"]), 1))
    if "month" not in fields:
        return _calendar("year", 0, date(int(fields["year"]), 1, 1))
    name = fields["month"][:3]
    month = MONTHS.index(name) + 1 if name in MONTHS else _number(name)
    day = _number(fields.get("day", "1"))
    if "year" in fields:
        year = int(fields["year"])
    elif "years_back" in fields:
        year = clock.today.year - _STEPS_BACK[fields["years_back"]]
    else:  # Memory is about the past, so take the latest one that has begun.
        year = clock.today.year - ((month, day) > (clock.today.month, clock.today.day))
        year -= fields.get("step") == "last" and month == clock.today.month
    return _calendar("day" if "day" in fields else "month", 0, date(year, month, day))


def _numeric(fields: _Fields, clock: _Clock) -> Period:
    """5.1.2024 is day first. 5/1/2024 depends on the writer, so it counts only if one reading is impossible."""
    day, month = int(fields["first"]), int(fields["second"])
    if fields["mark"] != "." and day != month and max(day, month) <= 12:
        raise ValueError("ambiguous date")
    day, month = (month, day) if month > 12 else (day, month)
    return _calendar("day", 0, date(int(fields["year"]), month, day))


def _weekday(fields: _Fields, clock: _Clock) -> Period:
    name = fields["weekday"]
    weekday = _WEEKDAYS.index(name[:3]) if name[:3] in _WEEKDAYS else _number(name) - 1
    if "week" in fields:
        day = _calendar("week", _STEPS_BACK[fields["week"]], clock.today).first + timedelta(weekday)
        return Period(day, day)
    back = (clock.today.weekday() - weekday) % 7
    return _calendar("day", back or (7 if "step" in fields else 0), clock.today)


def _trailing(fields: _Fields, clock: _Clock) -> Period:
    days = clock.days_back
    if unit := fields.get("unit"):
        days = _number(fields.get("count", "1")) * _UNIT_DAYS[_UNITS.get(unit, unit)]
    return Period(clock.today - timedelta(min(days, clock.today.toordinal() - 1)), clock.today)


def _ago(fields: _Fields, clock: _Clock) -> Period:
    if re.search("few|几", fields["count"]):
        return _trailing(fields | {"count": "6"}, clock)
    return _calendar(fields["unit"], _number(fields["count"]), clock.today)


def _stepped(fields: _Fields, clock: _Clock) -> Period:
    return _calendar(fields["unit"], _STEPS_BACK[fields["step"]], clock.today)


def _today(fields: _Fields, clock: _Clock) -> Period:
    return Period(clock.today, clock.today)


def _named(fields: _Fields, clock: _Clock) -> Period:
    return _calendar(*_NAMED[fields["name"]], clock.today)


_Rule = tuple[str, str, Callable[[_Fields, _Clock], Period]]

# (cue, pattern, reading). An earlier rule claims its text first. The cue spares a prompt without dates
# the compiling of every pattern.
_MONTH_CUE = "|".join(MONTHS)
_RULES: tuple[_Rule, ...] = (
    (r"\d{4}", rf"(?<!\d){_YEAR}([-/._])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)", _absolute),
    (r"\d{4}", rf"(?<![\d.])(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)(?P=mark){_YEAR}", _numeric),
    (r"\d{4}", rf"(?<!\d){_YEAR}[-/, ]{{0,2}}{_WEEK}", _absolute),
    (r"\d{4}", rf"\b{_WEEK}(?: of)?[-/, ]{{1,2}}{_YEAR}", _absolute),
    (r"\d{4}", rf"(?<!\d){_YEAR}[-/ ]?{_QUARTER}", _absolute),
    (r"q\d", rf"\b{_QUARTER}(?: of)?[-/, ]{{1,2}}{_YEAR}", _absolute),
    (r"q\d", rf"\b(?:in|during|since) {_QUARTER}", _absolute),
    (r"\d{4}", rf"(?<!\d){_YEAR}-(?P<month>[01]\d)(?![\d-])", _absolute),
    (_MONTH_CUE, rf"\b{_DAY}[ .-]{{1,2}}(?:of )?{_MONTH}(?:(?:, ?|[ -]){_YEAR})?", _absolute),
    (_MONTH_CUE, rf"\b{_MONTH} (?:the )?{_DAY}(?:(?:, ?| ){_YEAR})?", _absolute),
    (_MONTH_CUE, rf"\b{_MONTH},? (?:of )?{_YEAR}", _absolute),
    (_MONTH_CUE, rf"\b{_MONTH},? (?:of )?(?P<years_back>last|this) year\b", _absolute),
    (_MONTH_CUE, rf"(?:(?<=from )|(?<=between )){_MONTH}(?= (?:to|and|through) (?:{_MONTH_CUE}))", _absolute),
    (_MONTH_CUE, rf"(?:(?<=\x00 to )|(?<=\x00 and )|(?<=\x00 through )){_MONTH}", _absolute),
    (_MONTH_CUE, rf"\b(?P<step>in|during|last|this|early|late|mid|since|before|after|until)[ -]{_MONTH}", _absolute),
    (
        "月",
        rf"(?:{_YEAR} ?年 ?|(?P<years_back>[前去今])年的?)?"
        rf"(?P<month>{_ZH_NUMBER}) ?月份?(?: ?(?P<day>{_ZH_NUMBER}) ?[日号])?",
        _absolute,
    ),
    (r"\d{4}", rf"\b(?:in|during) {_YEAR}", _absolute),
    ("年", rf"{_YEAR} ?年", _absolute),
    ("ago", rf"\b{_COUNT} {_UNIT} ago\b", _ago),
    ("ago", rf"\b{_COUNT} (?:hour|minute)s? ago\b", _today),
    ("前", rf"(?P<count>{_ZH_NUMBER}){_ZH_UNIT}[以之]?前", _ago),
    ("[lp]ast", rf"\b(?:last|past) {_COUNT} {_UNIT}\b", _trailing),
    ("[lp]ast", rf"\b(?:past|the last) {_UNIT}\b(?! of)", _trailing),
    ("[近去这前]", rf"(?:最近|近|过去|这(?=[两几])|前(?=[两几]))(?P<count>{_ZH_NUMBER}){_ZH_UNIT}", _trailing),
    ("day", rf"\b(?P<weekday>{_WEEKDAY}),? (?:of )?(?P<week>last|this) week\b", _weekday),
    ("day", rf"\b(?P<week>last|this) week,? (?:on )?(?P<weekday>{_WEEKDAY})\b", _weekday),
    ("last", rf"\b(?P<step>last) (?P<weekday>{_WEEKDAY}|mon|tues?|wed|thu|thurs|fri)\b", _weekday),
    # Beside a date (by now blanked), a weekday is part of that date.
    (
        "day",
        rf"(?<!next )(?<!every )(?<!\x00 )(?<!\x00, )\b(?:this )?(?P<weekday>{_WEEKDAY})\b(?!,? (?:the )?\x00)",
        _weekday,
    ),
    (
        "[周期拜]",
        r"(?<![每下\x00])(?<![每下]个)(?:(?P<week>上上|上|这|本)个?)?(?:周|星期|礼拜)(?P<weekday>[一二三四五六日天])",
        _weekday,
    ),
    (
        "week|month|quarter|year",
        r"\b(?P<step>this|last|previous) (?P<unit>weekend|week|month|quarter|year)\b(?! of)",
        _stepped,
    ),
    ("[周期拜月季]", r"(?P<step>上上|上|这|本)一?个?(?P<unit>周末|周|星期|礼拜|月|季度)", _stepped),
    ("day|night|this|last|[天日晚早年]", rf"(?<![a-z])(?P<name>{'|'.join(_NAMED)})(?![a-z])", _named),
    ("recent|lately|other day|近", r"\b(?:recently|recent|lately|the other day)\b|最近|近期|近来", _trailing),
)

# Spellings that mean a day in a name or a property, though in prose they might not.
_RESPELLED = (
    (r"[\u2010-\u2015\u2212_]", "-"),
    (r"(?<!\d)((?:19|20)\d\d) ?([01]\d) ?([0-3]\d)(?:\d{4}|\d{6})?(?!\d)", r"\1-\2-\3"),
    (r"(?<!\d)(\d{1,4})\. ?(\d\d?)\. ?(?=\d)", r"\1.\2."),
    (r"(\d{4})년 ?(\d\d?)월 ?(\d\d?)일", r"\1-\2-\3"),
    (rf"\b{_MONTH}[-/]?{_DAY} ?[-/,.] ?{_YEAR}", r"\g<day> \g<month> \g<year>"),
    (rf"(?<!\d){_YEAR}[-/. ]{_MONTH}[-/ ]{_DAY}(?! \d{{4}})", r"\g<day> \g<month> \g<year>"),
    (rf"\b(?P<day>\d\d?)/?({'|'.join(MONTHS)})/?{_YEAR}", r"\g<day> \2 \g<year>"),
)
_SPANS_RESPELLED = (
    _RESPELLED[0],
    (rf"^{_YEAR}[. ]([01]\d)$", r"\1-\2"),
    (rf"^{_YEAR}-([01]\d)-(?=\D)", r"\1-\2 "),
    (r"(\d{4})년 ?(\d\d?)월", r"\1年\2月"),
    (rf"(?<!\d){_YEAR}[-. ]{_MONTH}", r"\g<month> \g<year>"),
    (rf"\b{_MONTH}-{_YEAR}", r"\g<month> \g<year>"),
)


def mentions(text: str, today: date, days_back: int = 7) -> list[Mention]:
    """The periods in a text, in its order. "Since", "before" and "from ... to ..." are applied."""
    places = [match.start() for match in re.finditer(r"\s+|\S", text)]  # Of each character, once spaces are single.
    lowered = _LOOKALIKE.sub(lambda match: "_" * len(match[0]), re.sub(r"\s+", " ", text)).replace("İ", "i").lower()
    found = sorted(_plain_mentions(lowered, _Clock(today, days_back)), key=lambda mention: mention.start)
    result: list[Mention] = []
    for mention in found:
        joint = lowered[result[-1].end : mention.start].strip() if result else None
        is_range = joint in ("to", "through", "-", "–", "到", "至") or (joint == "and" and "between" in lowered)
        if is_range and result[-1].period.first <= mention.period.last:
            opening = result.pop()
            result.append(opening._replace(period=Period(opening.period.first, mention.period.last), end=mention.end))
        else:
            result.append(_open_ended(mention, lowered, today))
    return [mention._replace(start=places[mention.start], end=places[mention.end - 1] + 1) for mention in result]


def _plain_mentions(text: str, clock: _Clock) -> Iterator[Mention]:
    for cue, pattern, read in _RULES:
        if not re.search(cue, text):
            continue
        for match in re.finditer(pattern, text):
            fields = {name: value for name, value in match.groupdict().items() if value}
            text = text[: match.start()] + "\0" * len(match[0]) + text[match.end() :]
            try:
                yield Mention(read(fields, clock), *match.span(), relative=read not in (_absolute, _numeric))
            except (ValueError, OverflowError):  # February 30th, or an ambiguous 5/1/2024.
                continue


def _open_ended(mention: Mention, text: str, today: date) -> Mention:
    first, last = mention.period
    leading = text[max(0, mention.start - 12) : mention.start].removesuffix("the ")
    nearby = leading.split()[-1:] + text[mention.start : mention.end].split()[:1]
    if "since" in nearby or text.startswith("以来", mention.end):
        return mention._replace(period=Period(first, max(last, today)))
    # What came before or after a day is usually told on it or near it, not years away.
    if "before" in nearby:
        return mention._replace(period=Period(first - timedelta(14), last))
    if "after" in nearby:
        return mention._replace(period=Period(first, last + timedelta(14)))
    return mention


def written_day(text: str) -> date | None:
    """The first full date in a file name or property, however it is spelled."""
    if not re.search(r"\d{4}", text):
        return None
    return next((first for first, last in _written(text, _RESPELLED) if first == last), None)


def written_span(path: str) -> Period | None:
    """The week, month, quarter or year that a note is named for. The year may be that of its folder."""
    *folders, name = path.rpartition(".")[0].split("/")
    if re.fullmatch(_YEAR, name):
        return _calendar("year", 0, date(int(name), 1, 1))
    if not re.search(_YEAR, name):
        years = [folder for folder in folders if re.fullmatch(_YEAR, folder)]
        if not years or not re.fullmatch(f"{_WEEK}|{_QUARTER}|(?:[01]\\d[- ])?{_MONTH}", name.lower()):
            return None
        name = f"{years[-1]}-{name}"
    # "Trends in 2025" is about a year, and no record of it.
    return next((span for span in _written(name, _SPANS_RESPELLED) if 0 < (span.last - span.first).days < 100), None)


def _written(text: str, respellings: tuple[tuple[str, str], ...]) -> Iterator[Period]:
    text = " ".join(unicodedata.normalize("NFKC", text[:200]).lower().split())
    for spelling, usual in respellings:
        text = re.sub(spelling, usual, text)
    # A year that no text names, so that dates without one are recognised and passed over.
    no_year = date(1600, 12, 31)
    found = (mention.period for mention in _plain_mentions(text, _Clock(no_year, 0)))
    return (period for period in found if period.first > no_year + timedelta(7))
