"""Date expressions in English and Chinese. Today is Wednesday, 18 March 2026."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from llmwiki.text.dates import mentions, written_day

TODAY = date(2026, 3, 18)

# A day or a range (in 2026 unless it says otherwise), and ways to name it.
PERIODS = {
    "03-18": "today|this morning|tonight|Wednesday|two hours ago|今天|今晚",
    "03-17": "yesterday|YESTERDAY's call|last night|a day ago|last Tuesday|last Tue|on Tuesday|昨天|昨晚|周二|本周二",
    "03-16": "the day before yesterday|2 days ago|a couple of days ago|this Monday|前天|两天前|这周一|星期一",
    "03-15": "three days ago|Sunday|大前天|3天前|三天之前|上周日|上个星期天",
    "03-11": "last Wednesday|上周三",
    "03-10": "Tuesday last week|Tuesday of last week|last week on Tuesday|上周二|上个礼拜二",
    "03-06": "twelve days ago|十二天前|上上周五",
    "03-02": "2026-03-02|2026/3/2|2026-03-02T14:30|2.3.2026|March 2|Mar. 2nd|2 March|the 2nd of March 2026|2-Mar-2026"
    "|Monday, March 2, 2026|2026-03-02 Monday|2026年3月2日|3月2号|三月二日|3月2日星期一",
    "2024-01-05": "January 5th, 2024|jan 5 2024|5 January 2024|前年1月5日",
    "2024-01-25": "1/25/2024|25/1/2024",
    "2025-05-03": "May 3|3 May|on 3 may we met",
    "2025-12-31": "December 31|十二月三十一日",
    "03-16 03-22": "this week|本周|这个星期|这周一直在忙",
    "03-09 03-15": "last week|Last  week|last\r\nweek|last\xa0week|a week ago|上周|上个星期|一周前|上周一共|上周天气",
    "03-02 03-08": "two weeks ago|the week before last|上上周|两周前",
    "03-14 03-15": "last weekend|上周末",
    "03-01 03-31": "in March|this month|March 2026|2026-03|三月|3月份|这个月|本月",
    "02-01 02-28": "last month|in February|a month ago|上个月|一个月前|2026年2月",
    "2025-03-01 2025-03-31": "last March|in March last year|March of last year|去年三月|去年的3月",
    "2025-05-01 2025-05-31": "in May|in may we met|last May",
    "2025-01-01 2025-12-31": "last year|in 2025|去年|2025年",
    "2024-02-01 2024-02-29": "February 2024",
    "03-11 03-18": "recently|lately|the past week|in the last 7 days|最近|过去一周|近7天",
    "03-15 03-18": "the last three days|the past few days|最近三天|这几天",
    "03-02 03-05": "from March 2 to March 5|between 2026-03-02 and 2026-03-05|3月2日到3月5日",
    "01-01 02-28": "from January to February|between January and February|1月至2月",
    "03-09 03-18": "since last week|since March 9|上周以来",
    "02-01 03-18": "since February",
}
NO_DATES = (
    "this may help|step 3 may fail|May I ask|march on|ask April|the last week of school|next Monday|every Friday"
    "|2026-02-30|2026-13-01|5/1/2024|version 1.2.3|10.0.0.1|port 2024|in 2000 tokens|date.today()|today_total"
    "|Traceback (most recent call last):|least recently used|每周一|下周三|下个星期三|一周一次|几月份|目前天气"
    "|基本周期|最近邻算法|以上月份"
)


def day(written):
    return date.fromisoformat(written if len(written) == 10 else f"2026-{written}")


def periods(text, today=TODAY, **options):
    return [tuple(mention.period) for mention in mentions(text, today, **options)]


@pytest.mark.parametrize(("text", "days"), [(text, days) for days, ways in PERIODS.items() for text in ways.split("|")])
def test_an_expression_names_its_period(text, days):
    assert periods(text) == [(day(days.split()[0]), day(days.split()[-1]))]


@pytest.mark.parametrize("text", NO_DATES.split("|"))
def test_lookalikes_name_no_period(text):
    assert periods(text) == []


def test_periods_cross_the_new_year():
    assert periods("last week", date(2026, 1, 1)) == [(date(2025, 12, 22), date(2025, 12, 28))]
    assert periods("last month", date(2026, 1, 31)) == [(date(2025, 12, 1), date(2025, 12, 31))]


def test_days_back_is_how_long_recently_lasts():
    assert periods("recently", days_back=2) == [(day("03-16"), TODAY)]


def test_mentions_keep_their_place_in_the_text():
    text = "İ  said\r\n so last   week, and on 2024-01-05."
    found = [(text[mention.start : mention.end], mention.relative) for mention in mentions(text, TODAY)]
    assert found == [("last   week", True), ("2024-01-05", False)]


@pytest.mark.parametrize("name", ["2024-01-05-1200", "202401051200 Idea", "Friday, January 5th 2024", "2024年1月5日"])
def test_a_name_gives_its_day(name):
    assert written_day(name) == date(2024, 1, 5)


@pytest.mark.parametrize("name", ["2024 plans", "March 2024", "yesterday 2024", "Invoice 12345678"])
def test_a_name_without_a_whole_date_gives_none(name):
    assert written_day(name) is None


PIECES = "last |since |before |after |999 |0 |years |days |ago |May |31 |2024|-|to |十|几|月|年|前|上|周|日| |\0|İ"


@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=12).map("".join))
def test_any_text_gives_ordered_periods_inside_it(noise):
    found = mentions(text := f"{noise}; what happened on 2026-01-05?", TODAY)
    assert date(2026, 1, 5) in found[-1].period
    for mention in found:
        assert mention.period.first <= mention.period.last
        assert 0 <= mention.start < mention.end <= len(text)
