"""How numbers and missing values are spelled, and what a column of such text is worth.

Where a spelling can be read in two ways, both readings are given. The whole column decides.
"""

from collections.abc import Sequence

import polars as pl

from lineal.reading.dates import MONTH, WEEKDAY, read_clocks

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
# Far cheaper than those and the patterns of dates, and true of all that they match.
MAYBE_VALUE = (
    r"^[^A-Za-z]*(?:[A-Z]{0,3}|R[sp]|kr|zł|Kč)[^A-Za-z]*[\d∞]"
    rf"|^(?:{_WRAPPED})$|^(?:{_ABOUT}|{_LEAD}) ?.?[0-9]|^[-+]?[Ii][Nn][Ff]"
    rf"|(?:^(?-u:{MONTH})|{WEEKDAY}).*[0-9]"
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
    if (clocks := read_clocks(texts, filled)) is not None:
        return clocks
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
