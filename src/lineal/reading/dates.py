"""How dates and times are spelled. Where day and month may come in either order, both are read."""

import re
from datetime import datetime

import polars as pl

from lineal.errors import LinealError

DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"
# What a model remembers of "15-Jan-06", which says nothing of "03/04/2024".
DAY_NAME_YEAR = "%d/%B/%y"
# Beside the readings of a time: how far its clock is ahead of UTC, in days.
ZONE = "zone"
# And the reading of those dates alone whose years have two digits.
SHORT_YEAR = "short year"
DAY = 86_400_000_000  # in microseconds
# Those that show the form of a column of times, and whether its times repeat.
_FIRST_CELLS, _FIRST_ROWS = 10, 10_000

_ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?", re.ASCII)
# As databases and pandas write times. The groups are a T or space, the seconds and the zone.
_STAMP = (
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}([T ])[0-9]{2}:[0-9]{2}(:[0-5][0-9](?:\.[0-9]{1,6})?)?"
    r"(Z|[-+][0-9]{2}:[0-9]{2})?$"
)
# A month, a quarter or a half of a year, by its number: 2000M01, 2000Q1, Q1 2000 and 1Q2000.
_YEAR = r"((?:1[5-9]|2[01])\d\d)"
_PERIOD = rf"(?i)^(?:{_YEAR}[-/:._ ]?([MQH]\d\d?)|([QH]\d|\dQ)[-/ ]?{_YEAR})$"
_STARTS = {"1Q": "01", "2Q": "04", "3Q": "07", "4Q": "10", "H1": "01", "H2": "07", "M": ""}
_STARTS |= {name[::-1]: month for name, month in _STARTS.items() if "Q" in name}
_CLOCK = (
    r"[T ,]+(?P<hour>\d+):(?P<minute>\d\d(?:\.\d+)?)(?::(?P<second>\d\d(?:\.\d+)?))? ?"
    r"(?P<half>[AaPp][Mm])? ?(?P<utc>Z|UTC|GMT)?(?:(?P<zone>[-+]\d\d):?(?P<part>\d\d)?)?$"
)
# Times of day and durations, by their units. Two parts count in the first, whichever that is.
CLOCK, TWO_PARTS = "h:mm:ss", "h:mm or m:ss"
_CLOCKS = {
    CLOCK: r"^\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?(?: ?[AaPp][Mm])?| ?[AaPp][Mm])$",
    TWO_PARTS: r"^\d{1,3}:[0-5]\d(?:\.\d+)?$",
}
# On a clock of twelve hours: 2 PM, 2.30pm, 2:30 p.m. But 2 pM is a concentration.
HALF_DAY = r"^(1[0-2]|0?\d)(?:[.:]([0-5]\d))? ?(?:([AP])\.?[Mm]|([ap])\.?m)\.?$"
MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
WEEKDAY = r"^(?i-u:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_RUN_TOGETHER = rf"^(\d\d?)({MONTH})(\d{{4}})(?::|\b)"  # as Stata and SAS write: 31jan2024
_DATE = (
    rf"^(?:\d{{1,4}}[-/.년年] ?\d|(?:\d{{1,4}}\w{{0,2}}[-/. ]*)?{MONTH}\w*[-/., ]+\d)"
    rf"|{_RUN_TOGETHER}|^\d{{4}}[- ]{MONTH}|^\d{{4}}-?W\d|^{MONTH}\w* ?['’]\d|{_PERIOD}"
)
# Dates that may be something else: a version, or a day with no year. And what shows it.
DOTTED, NO_YEAR = r"^(?:\d\.\d\d?|\d\d\.\d)\.\d\d$", rf"^{MONTH}\w*[- ](?:0[1-9]|[12]\d|3[01])$"
NO_DATE = rf"^\d\d?\.\d\d?\.\d$|^{MONTH}\w*[- ]\d$"
# With the form that each would have as a date. 2020-1 to 2020-4 may be quarters or terms.
DOUBTED = {DOTTED: "dmy", NO_YEAR: "by", r"^\d{4}[-/][1-4]$": "Ym"}


def read_clocks(texts: pl.Series, filled: int) -> pl.DataFrame | None:
    """As numbers with a unit, if most of the `filled` texts are times of day or durations.

    They are in days, as a sheet's are; but 12:30, which may be hours or minutes, is 12.5.
    """
    texts = texts.str.replace(HALF_DAY, "$1:$2 $3${4}m").str.replace(": ", ":00 ", literal=True)
    if 2 * texts.str.contains("|".join(_CLOCKS.values())).sum() <= filled:
        return None
    unit = pl.coalesce(pl.when(texts.str.contains(_CLOCKS[u])).then(pl.lit(u)) for u in _CLOCKS)
    value = pl.when(unit == CLOCK).then(_time()).when(unit == TWO_PARTS).then(24 * _time())
    parts = (" " + texts).str.extract_groups(_CLOCK).struct.unnest()
    return parts.select(value.alias("."), value.alias(","), unit=unit)


def read_dates(texts: pl.Series, given: str | None) -> pl.DataFrame | None:
    """Each text's days since 1970, read in each order. A `given` format leads."""
    day = texts.str.replace(WEEKDAY, "")
    if given is None and not day.str.contains(_DATE).any():
        return None
    timed = day.str.replace(_RUN_TOGETHER, "$1/$2/$3 ")
    day = _period_starts(timed.str.replace(_CLOCK, ""))
    slashed = day.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1").str.replace(r"(?i)sept\b", "Sep")
    slashed = slashed.str.replace_all(r"[-/., '’년월일年月日]+", "/").str.strip_chars("/")
    frame = timed.str.extract_groups(_CLOCK).struct.unnest()

    def days(*formats: str, lead: str = "") -> pl.Expr:
        return pl.coalesce(pl.lit(read_as(lead + slashed, form)) for form in formats)

    sure = days("%Y/%m/%d", "%d/%B/%Y", "%B/%d/%Y", DAY_NAME_YEAR, "%Y/%B/%d", "%G/W%V/%u")
    # Neither the number 2024.01 nor the code 10-2345 is a month.
    is_month = ~day.str.contains(r"^\d+\.\d+$") & day.str.contains(rf"{_YEAR}|^\p{{L}}.*\d\d$")
    firsts = days("%d/%Y/%m", "%d/%m/%Y", "%d/%B/%Y", "%d/%Y/%B", "%d/%B/%y", lead="1/")
    months = pl.when(is_month).then(firsts)
    year_last = pl.when(slashed.str.contains(r"\d\d$"))
    day_first = year_last.then(days(DAY_FIRST, "%d/%m/%y"))
    # Nobody writes the month first with points.
    month_first = pl.when(day.str.contains(".", literal=True)).then(day_first)
    exact = pl.lit(None) if given is None else pl.lit(read_as(texts, given))
    orders = {
        DAY_FIRST: day_first,
        MONTH_FIRST: month_first.otherwise(year_last.then(days(MONTH_FIRST, "%m/%d/%y"))),
    }
    readings = {
        name: pl.coalesce(exact, pl.coalesce(sure, order, months) + _time())
        for name, order in orders.items()
    }
    year_first = days(YEAR_FIRST, "%y/%B/%d")
    readings[YEAR_FIRST] = pl.when(slashed.str.contains(r"^\d\d/")).then(year_first)
    looks_short = ~texts.str.contains(r"^[^:]*\d{4}")
    short = pl.when(exact.is_null()).then(looks_short).otherwise(_has_short_year(given or ""))
    if (zoned := frame["zone"].is_not_null() | frame["utc"].is_not_null()).any():
        readings[ZONE] = pl.when(zoned).then(_zone_seconds() / 86_400)
    shortened = pl.when(short).then(pl.coalesce(*orders)).alias(SHORT_YEAR)
    return frame.select(**readings).with_columns(shortened)


def _period_starts(texts: pl.Series) -> pl.Series:
    """A quarter or a week stands for its first day, as a month does."""
    texts = texts.str.replace(r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$", "$1")  # pandas' weeks
    texts = texts.str.replace(r"^(\d{4})-?(W\d\d)$", "$1-$2-1")
    periods = texts.str.replace(_PERIOD, "${1}${4}-${2}${3}").str.to_uppercase()
    return periods.str.replace_many(_STARTS).zip_with(texts.str.contains(_PERIOD), texts)


def read_iso(text: str) -> float | None:
    """The quick reading of one ISO date or time, in days since 1970."""
    if not _ISO.fullmatch(text):
        return None
    try:
        since = datetime.fromisoformat(text.removesuffix("Z")) - datetime(1970, 1, 1)
    except ValueError:
        return None
    return since.days + since.seconds / 86_400


def read_stamps(texts: pl.Series) -> tuple[pl.Series, pl.Series | None] | None:
    """The quick reading of ISO times in the form of the first: their days, and their zones'."""
    matches = (re.match(_STAMP, text or "") for text in texts.head(_FIRST_CELLS))
    if not (first := next(filter(None, matches), None)):
        return None
    if 2 * (head := texts.head(_FIRST_ROWS)).n_unique() < len(head):
        return None  # it is quicker to read each distinct text once
    between, seconds, zone = first.groups()
    form = f"%Y-%m-%d{between}%H:%M" + ":%S%.f" * bool(seconds)
    stamps = texts.set(~texts.str.contains(_STAMP), None)
    days = read_as(stamps, form + "%#z" * bool(zone))
    if not zone:
        return days, None
    clocks = read_as(stamps.str.replace(r"Z|[-+]..:..$", ""), form)
    return days, ((clocks - days) * 1440).round() / 1440


def read_as(texts: pl.Series, form: str) -> pl.Series:
    """Days since 1970, by one format."""
    try:
        moments = texts.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError as error:
        raise LinealError(f"--date-format {form!r} is not a format such as %d/%m/%Y.") from error
    if moments.null_count() == len(moments):  # as for most forms, which then cost little
        return moments.cast(pl.Float64)
    years = moments.dt.year().fill_null(0)
    if _has_short_year(form):  # Polars takes "60" for 2060
        return in_days(moments.zip_with(years < 2050, moments.dt.offset_by("-100y")))
    return in_days(moments).set(years < 1000, None)  # two digits must not pass as %Y


def _has_short_year(form: str) -> bool:
    return "%y" in form or "%D" in form


def in_days(moments: pl.Series) -> pl.Series:
    """Dates or times as days since 1970, in UTC where they have a zone."""
    ticks = moments.dt.epoch("us")
    return ticks // DAY + ticks % DAY / DAY


def _time() -> pl.Expr:
    """The part of a day that the groups of `_CLOCK` stand for."""
    hour, minute, second = map(_group, ("hour", "minute", "second"))
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    return (hour * 3600 + minute * 60 - _zone_seconds() + second) / 86_400


def _zone_seconds() -> pl.Expr:
    return _group("zone") * 3600 + _group("zone").sign() * _group("part") * 60


def _group(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64).fill_null(0)
