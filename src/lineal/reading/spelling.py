"""How numbers, dates and missing values are spelled, and what a column of such text is worth.

Where a spelling can be read in two ways, both readings are given. The whole column decides.
"""

import re
from collections.abc import Sequence
from datetime import datetime

import polars as pl

from lineal.errors import LinealError

# In lower case. These mean "missing" in any column.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "?", "<na>", "nat", "\\n", "#na", "#n/a", "#div/0!"}
    | {"#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!", "#nv"}
)
# Sodium, and two names.
_WORDS = ("Na", "Nan", "Nat")
# These mean it only among numbers or dates. Among text, "None" is a level.
NO_NUMBER = MISSING | frozenset(
    {"none", "nil", "missing", "(null)", "(blank)", "n.a", "n.d.", "-", "--", "---", "–", "—"}
    | {".", "..", "...", "…", "*", "**", "***", "****", "*****", "??", "???"}
)
IS_MARKER = pl.first().str.strip_chars().str.to_lowercase().is_in(list(NO_NUMBER))
# As a spreadsheet's accounting format writes a zero. The first space may have been skipped.
PADDED_DASH = r"^ +- +$|^-  +$"
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%y/%m/%d"
# What a model remembers of "15-Jan-06", which says nothing of "03/04/2024".
DAY_NAME_YEAR = "%d/%B/%y"
# Beside the readings of a time: how far its clock is ahead of UTC, in days.
ZONE = "zone"
# And the reading of those dates alone whose years have two digits.
SHORT_YEAR = "short year"
DAY = 86_400_000_000  # in microseconds

CURRENCY = (
    r"[A-Z]{0,2}[$€£¥₩₹₽₺₫฿¢₦₱₴₪₸]|USD|EUR|GBP|JPY|KRW|CNY|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN|CZK|HUF"
    r"|BRL|MXN|NZD|SGD|HKD|ZAR|R[sp]\.?|kr\.?|zł|Kč|[원円元]"
)
_UNIT = r" ?(?:%|° ?[CFNSEW]?|\p{L}[\p{L}/. ]{0,14}[23]?)"
UNITS = (
    r"(?i:[kcm]m|[km]g|ml|lb|oz|ft|m2|ft2|sq ?(?:m|ft)|kWh?|hp|cc|mph|km/h|ms|min|hr|yr|year|day"
    r"|[kmg]b|(?-i:[µμ][gmlL]|ug|nm|[mM]?W|[mk]?V|[kMG]?Hz|[hkM]Pa|[hdxL])"
    r"|mmHg|[brp]pm|psi|kcal|[mnµμ]mol)s?"
)
_NUMBER = (
    rf"^'?(?P<sign>[-+(]?) ?(?P<before>{CURRENCY})? ?(?P<inner>[-(]?) ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?(?:[eE][-+]?[0-9]+)?)"
    rf"(?P<after> ?(?:{CURRENCY})|{_UNIT})? ?(?P<end>[-)]?)$"
)
_ABOUT = r"(?i:approx\.?|about|ca?\.|est\.|약|約) "
_WHOLE = r"(?:\d{1,3}(?:[.,]\d{3})+|\d*)"
# Numbers with marks. Other letters that touch a whole number make a name: "4WD", "10b", "1970s".
_MARKED = (
    # A scale, a unit, a flag or an error: 1.5M, 3kg, 50-, 23 b, 12[a], 82.4 ± 0.2
    rf"{_WHOLE}[.,]?\d+[.,/]? ?(?:[kKMBTmg천만억万億]|bn|mn|[mb]illion|{UNITS})?(?:/\p{{L}}+)?"
    r"[\W\p{No}]*(?: [a-z]{1,2}| ?[(\[](?:\w+|[\d.,%]+)[)\]]| ?(?:±|\+/-).*)?",
    r"\d+[.,]\d+[a-z]|[\d.,]*\d ?(?:°|×10|·\d).*",  # 82.4e, 82°N, 82·4
    r"\d+(?: \d+/\d+|' ?\d+\x22?)|[1-9]\d{0,2}(?:_\d{3})+(?:\.\d+)?",  # 1 1/2, 5'11", 19_643
    r"(?:\d+ days?,? \+?)?\d+:[0-5]\d:[\d.]+(?:Z|[-+]\d\d:?\d\d)?",  # 1 day 1:05:10
    r"(?:\d+ ?(?:[dhms]|(?:day|hour|hr|min|sec)s?) ?){2,4}|PT(?:[\d.]+[HMS])+",  # 3h 5m
)
# Any sign may stand before them, as in "<5" and "[129]". But "#12" is a name.
MARKED = rf"^(?:[^\w#]*|{_ABOUT})(?:{CURRENCY})? ?(?:{'|'.join(_MARKED)})$"
# The bands of R's and pandas' `cut`, which are no numbers in brackets.
INTERVAL = r"^\(.*,.*\]$|^\[.*,.*\)$"
# A number beside a word. A few that repeat are labels, as "1 Poor" and "0.2cwt" are.
_WRAPPED = (
    # pH 6.5 and N5,000, but not the code E11.9
    r"(?:[^0-9]{2,12}|np\.float\d\d\(-?)[0-9]+[.,][0-9]+[)\]]?|[A-Z]\d{1,3}(?:,\d{3})+(?:\.\d+)?"
)
# The rest of the world's money, whose codes may also start a label, as in "RON 95" and "TOP 10".
_MONEY = (
    r"AED|AFN|ALL|AMD|AOA|ARS|AZN|BAM|BDT|BGN|BHD|BOB|BWP|BYN|CLP|COP|CRC|DOP|DZD|EGP|ETB|GEL|GHS"
    r"|GTQ|HNL|HRK|IDR|ILS|IQD|IRR|ISK|JMD|JOD|KES|KHR|KWD|KZT|LBP|LKR|MAD|MDL|MKD|MMK|MNT|MUR|MYR"
    r"|NGN|NPR|OMR|PEN|PHP|PKR|PYG|QAR|RMB|RON|RSD|RUB|RWF|SAR|THB|TND|TRY|TWD|TZS|UAH|UGX|UYU|UZS"
    r"|VND|XAF|XOF|ZMW|RM|TL|S/\.?|[A-Z] "
)
_MEASURE = r"(?i:aged?|bmi|ph|score|dose|[hw]eight|price|temp):? ?"
_LEAD = (
    r"(?:(?i:from|over|under|up to|[a-z]+ than|[kt]sh|dhs?|tk)\.? |[A-Za-z]{1,3} ?=|[A-Z]{2} \$"
    rf"|{_MEASURE})"
)
# One measure in two numbers: 120/80, 45:10, 38+4, 12x30, 3 of 20, 5 ft 11 in.
_PAIR = r"[-+]?\d{1,3}(?: ?[/:+xh×] ?| ?\p{L}+\.? (?:of )?)\d{1,3}(?: ?\p{L}+\.?)?"
# An end of a range is short or round, as the halves of a telephone number are not.
_END = rf"(?:{CURRENCY})?(?:0|[1-9]\d{{0,2}}|[1-9][\d.,]*0)(?:[.,]\d+)?(?:[kKM%]| ?{UNITS})?"
_QUANTITY = (
    rf"^(?:(?:{_MONEY}|{_LEAD}) ?(?:{CURRENCY})?[1-9][\d., ]*|{_END} ?(?:[-–~]|to) ?{_END})$"
    rf"|^{_PAIR}$|^[-+−]?(?:{CURRENCY})?"
    rf"(?:\d[\d.,]*(?: \p{{L}}[\p{{L}}/]*\.?|\D{{0,9}}\(.*)|{_WHOLE}[.,]\d+[^\d\s.,_@–-]\S*"
    rf"|{_WRAPPED})$"
)
_SUFFIXED = r"^[-+−]?(?:0|[1-9]\d{0,4})([\p{L}°'\x22×][\p{L}/]{0,5})$"
_MOST_UNITS = 12
_ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?", re.ASCII)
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
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_WEEKDAY = r"^(?i-u:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
_RUN_TOGETHER = rf"^(\d\d?)({_MONTH})(\d{{4}})(?::|\b)"  # as Stata and SAS write: 31jan2024
_DATE = (
    rf"^(?:\d{{1,4}}[-/.년年] ?\d|(?:\d{{1,4}}\w{{0,2}}[-/. ]*)?{_MONTH}\w*[-/., ]+\d)"
    rf"|{_RUN_TOGETHER}|^\d{{4}}[- ]{_MONTH}|^\d{{4}}-?W\d|^{_MONTH}\w* ?['’]\d|{_PERIOD}"
)
# Dates that may be something else: a version, or a day with no year. And what shows it.
DOTTED, NO_YEAR = r"^(?:\d\.\d\d?|\d\d\.\d)\.\d\d$", rf"^{_MONTH}\w*[- ](?:0[1-9]|[12]\d|3[01])$"
NO_DATE = rf"^\d\d?\.\d\d?\.\d$|^{_MONTH}\w*[- ]\d$"
# With the form that each would have as a date. 2020-1 to 2020-4 may be quarters or terms.
DOUBTED = {DOTTED: "dmy", NO_YEAR: "by", r"^\d{4}[-/][1-4]$": "Ym"}
# Far cheaper than those, and true of all that they match.
MAYBE_VALUE = (
    r"^[^A-Za-z]*(?:[A-Z]{0,3}|R[sp]|kr|zł|Kč)[^A-Za-z]*[\d∞]"
    rf"|^(?:{_WRAPPED})$|^(?:{_ABOUT}|{_LEAD}) ?.?[0-9]|^[-+]?[Ii][Nn][Ff]"
    rf"|(?:^(?-u:{_MONTH})|{_WEEKDAY}).*[0-9]"
)


def is_missing(text: str, declared: bool = False) -> bool:
    """Whether a cell among text means "missing". A `declared` level does not."""
    return not text if declared else text.lower() in MISSING and text not in _WORDS


def are_quantities(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Which texts may be a number among words; and which plainly are, as "37yo" and "Age 37"."""
    words = texts.str.extract(r"^\d+ (\p{L}+)$")
    # So many words are no units: "1011 AB" is a postcode, and "12 Broadway" an address.
    worded = texts.str.contains(_QUANTITY) & (words.is_null() | (words.n_unique() <= _MOST_UNITS))
    suffixes = texts.str.extract(_SUFFIXED)
    usual = suffixes.fill_null("") == (suffixes.drop_nulls().mode().min() or " ")
    # Rand are scattered, where codes such as R101 and R102 count up.
    rand = texts.str.extract(r"^R([1-9]\d{2,8})$").cast(pl.Int64)
    is_money = (rand.drop_nulls().sort().diff() > 1).sum() > rand.count() / 2
    return worded, usual | texts.str.contains(rf"^{_MEASURE}\d+$") | (rand.is_not_null() & is_money)


def written_with(mark: str) -> str:
    """The pattern of digits with this decimal mark, and any marks between thousands."""
    other = "," if mark == "." else r"\."
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{other}\d\d)*(?:{other}\d{{3}})+|(?:[ ']\d{{3}})+)"
    return rf"^(?:\d*|{grouped})(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?$"


def read_numbers(texts: pl.Series) -> pl.DataFrame | None:
    """Each text's value by a decimal "." and by a decimal ",", and its "unit"."""
    filled = int((~are_markers(texts)).sum())
    clocks = texts.str.replace(HALF_DAY, "$1:$2 $3${4}m").str.replace(": ", ":00 ", literal=True)
    if 2 * clocks.str.contains("|".join(_CLOCKS.values())).sum() > filled:
        return _read_clocks(clocks)
    # Normalising would turn a footnote's raised digit into part of the number.
    plain = texts.str.replace(r"(\d)\p{No}", "$1?").str.normalize("NFKC")
    plain = plain.str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    # Ledgers write "12.50-" for a debit, but "50-" may be an open band, and "50.-" a round price.
    plain = plain.str.replace(r"^(\D*\d+[.,]?) ?-$", "$1?")
    plain = plain.str.replace(rf"^(?:{CURRENCY}) *-$|^- *(?:{CURRENCY})$", "0")  # as in accounts
    infinite = plain.str.contains(r"^[-+]?(?i:inf|infinity|∞)$")
    if not (plain.str.contains(_NUMBER) | infinite).any():
        return None
    parts = plain.str.extract_groups(_NUMBER).struct.unnest()
    unit, accepted = _units(parts, filled)
    signs = pl.concat_str("sign", "inner", "end")
    sign = signs.replace_strict(["", "+", "-", "()"], [1.0, 1.0, -1.0, -1.0], default=None)
    digits = pl.col("digits")

    def value(mark: str) -> pl.Expr:
        bare = digits.str.replace_many([" ", "'", "," if mark == "." else "."], [""])
        number = bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        valid = digits.str.contains(written_with(mark)) & accepted
        return pl.when(infinite).then(float("inf")).when(valid).then(sign * number).alias(mark)

    return parts.select(value("."), value(","), unit=unit)


def _read_clocks(texts: pl.Series) -> pl.DataFrame:
    """In days, as a sheet's are; but 12:30, which may be hours or minutes, is 12.5."""
    unit = pl.coalesce(pl.when(texts.str.contains(_CLOCKS[u])).then(pl.lit(u)) for u in _CLOCKS)
    value = pl.when(unit == CLOCK).then(_time()).when(unit == TWO_PARTS).then(24 * _time())
    parts = (" " + texts).str.extract_groups(_CLOCK).struct.unnest()
    return parts.select(value.alias("."), value.alias(","), unit=unit)


def _units(parts: pl.DataFrame, filled: int) -> tuple[pl.Series, pl.Series]:
    """Each text's unit, and whether it is one: a currency, or what nearly all the texts end in."""
    written = parts["after"].fill_null(parts["before"]).fill_null("")
    unit = written.str.strip_chars().str.replace(r"(\w\w)s$", "$1")
    accepted = unit.str.contains(f"^(?:{CURRENCY}|%)?$")
    if not accepted.all():
        others = unit.filter(~accepted)
        usual = unit == others.mode()[0]
        if usual.sum() >= 0.9 * (filled - int((parts["digits"] == "0").sum())):
            accepted |= usual & written.str.contains(f"^(?: |%|°|{UNITS}(?:/|$))")
    return unit, accepted


def read_bare(columns: list[pl.Series], mark: str, na: Sequence[str]) -> list[pl.Series]:
    """The quick reading of bare digits. Other columns stay text."""
    # One long column, so that thousands of short ones cost no more than it.
    written, n = pl.concat(columns), len(columns[0])
    texts = written.str.strip_chars()
    texts = texts.replace(list(na), None) if na else texts
    digits = texts if mark == "." else texts.str.replace(".", "?", literal=True)
    if mark == ",":
        digits = digits.str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False).rechunk()
    left = (numbers.is_null() & texts.is_not_null()).arg_true()
    absent = are_markers(texts.gather(left)) & ~written.gather(left).str.contains(PADDED_DASH)
    unread = set((left.filter(~absent) // max(n, 1)).unique())
    return [c if at in unread else numbers.slice(at * n, n) for at, c in enumerate(columns)]


def are_markers(texts: pl.Series) -> pl.Series:
    """Which texts mean "missing" among numbers."""
    return texts.to_frame().select(IS_MARKER).to_series()


def read_dates(texts: pl.Series, given: str | None) -> pl.DataFrame | None:
    """Each text's days since 1970, read in each order. A `given` format leads."""
    day = texts.str.replace(_WEEKDAY, "")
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
