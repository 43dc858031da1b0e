"""Models side by side, and the commands that ask questions."""

import csv
import io
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from markdown_it import MarkdownIt
from questions.trial import model_named, rows

import lineal
from lineal.cli import run

NAMES = ["=1+1", "a_b_ 5% & #$x$", "[a|b]", "*<b>\\input{x}~^", '@`c`--"d"']


@pytest.fixture(scope="module")
def models():
    data = rows().rename(columns=dict(zip(["x", "z", "w", "t", "flag"], NAMES, strict=True)))
    data[NAMES[1]] *= -1e9
    data["+y_%"] = data.y
    return {"=a_%|<i>": lineal.fit(data, "+y_%", features=NAMES), "b": model_named("multinomial")}


def cells_of(page):
    table = ElementTree.fromstring(page[: page.index("</table>")].replace("<br>", "") + "</table>")
    return [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_names_stay_text_in_a_page(models, format):
    text = lineal.table(models, format)
    cells = cells_of(MarkdownIt().enable("table").render(text) if format == "markdown" else text)
    assert cells[0] == ["", *models]
    assert [row[0] for row in cells[3:13:2]] == NAMES
    assert ["Target", "+y_%", "pick"] in cells


def test_csv_has_every_digit_and_no_formula(models):
    lines = list(csv.reader(io.StringIO(lineal.table(models, "csv"))))
    first = next(iter(models.values())).summary().coefficients[1]
    assert lines[0] == ["term", "statistic", "'=a_%|<i>", "b"]
    assert ["'=1+1", "se", repr(first.se), ""] in lines
    assert not any(cell.startswith(("=", "+", "@")) for line in lines for cell in line)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles_with_no_package(models, tmp_path):
    table = "".join(lineal.table(models, "latex", level=level) for level in (None, 0.9))
    table += "".join(lineal.table(model.anova(), "latex") for model in models.values())
    table += lineal.table({"TNF-αβγδεζηθικλμνξπρστυφχψω ΓΔΘΛΞΠΣΦΨΩ": models["b"]}, "latex")
    source = rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, input=b"")
    assert done.returncode == 0, done.stdout


def test_latex_escapes_each_mark(models):
    text = lineal.table(models, "latex")
    assert r"a\_b\_ 5\% \& \#\$x\$ &" in text
    assert r"{}[a\textbar{}b] &" in text
    assert r"{}*\textless{}b\textgreater{}\textbackslash{}input\{x\}" in text


def test_each_model_has_its_own_cells():
    small, large = (lineal.fit(rows(), formula=f, se="HC1") for f in ("y ~ z", "y ~ x + z"))
    lines = [line.split() for line in lineal.table([small, large], digits=4).splitlines()]
    x = large.summary().coefficients[1]
    assert x.p < 0.001
    assert lines[6:8] == [["x", f"{x.coef:.4f}***"], [f"({x.se:#.4g})"]]
    assert ["Errors", "HC1", "HC1"] in lines


def test_ratios_come_with_their_intervals():
    model = lineal.fit(rows(), formula="sick ~ x + g")
    x, table = model.summary().coefficients[1], lineal.table(model, "html", ratios=True)
    cells = cells_of(table)
    assert cells[3][1].rstrip("*") == f"{np.exp(x.coef):#.3g}"
    assert cells[4][1] == f"[{np.exp(x.low):#.3g}, {np.exp(x.high):#.3g}]"
    assert "Odds ratios, with 95% intervals." in table
    assert f"x,ratio,{x.odds_ratio!r}\n" in lineal.table(model, "csv", ratios=True)


def test_hidden_terms_are_owned_up_to():
    model = lineal.fit(rows(), formula="y ~ x * g + ns(z, 3) + h", weights="w", cluster="unit")
    table = lineal.table(model, "html", omit="Intercept,g,z")
    names = [row[0] for row in cells_of(table)]
    assert [name[0] for name in names[: names.index("Target")] if name][:2] == ["x", "h"]
    assert not any("g[" in name or name.startswith("ns(") for name in names)
    omitted = {row[0]: row[1] for row in cells_of(table) if row[0].startswith("Not shown")}
    sizes = {"g": "2 terms", "ns(z, 3)": "3 terms", "x:g": "2 terms"}
    assert omitted == {f"Not shown: {name}": size for name, size in sizes.items()}
    assert ["Weights", "w"] in cells_of(table)
    assert ["Clustered by", "unit"] in cells_of(table)
    assert "g = a" not in table


def test_powers_and_penalties_tell_models_apart():
    def facts(formula, *each):
        fits = [lineal.fit(rows(), formula=formula, **options) for options in each]
        return {name: cells for name, *cells in cells_of(lineal.table(fits, "html"))}

    powers = facts("count ~ x", *({"family": "tweedie", "power": p} for p in (1.2, 1.25)))
    assert powers["Family"] == ["Tweedie (power 1.2)", "Tweedie (power 1.25)"]
    assert not {"Penalty", "Alpha", "L1 ratio"} & {*powers}
    penalties = facts(
        "sick ~ x",
        {"penalty": "lasso", "alpha": 0.0123},
        {"penalty": "elastic-net", "alpha": 0.02, "l1_ratio": 0.3},
        {"penalty": "ridge", "alpha": 2},
        {"firth": True},
    )
    assert penalties["Penalty"] == ["lasso", "elastic net", "ridge", "Firth"]
    assert penalties["Alpha"] == ["0.0123", "0.0200", "2.00", ""]
    assert penalties["L1 ratio"] == ["", "0.300", "", ""]


def test_a_hidden_trend_differs_from_hidden_effects():
    fits = [lineal.fit(rows(), formula=f"y ~ x{more}") for more in ("", "+ year", "+ C(year)")]
    cells = cells_of(lineal.table(fits, "html", omit="year"))
    assert ["Not shown: year", "", "1 term", "11 terms"] in cells


@pytest.mark.parametrize(
    ("omit", "hidden"),
    [
        ("ns(z,2)", {"ns(z, 2)1", "ns(z, 2)2"}),
        ("ns(z, 2):h, x:g", {"ns(z, 2)1:h[v]", "ns(z, 2)2:h[v]", "x:g[b]", "x:g[c]"}),
        (["poly(t, 2)", "g[b]"], {"t", "t^2", "g[b]"}),
    ],
)
def test_terms_are_omitted_as_they_are_printed(omit, hidden):
    model = lineal.fit(rows(), formula="y ~ x * g + ns(z, 2) * h + poly(t, 2)")
    table = lineal.table(model, "html", omit=omit)
    assert {*model.schema.term_names} - {row[0] for row in cells_of(table)} == hidden
    assert "Baselines: g = a, h = u" in table
    with pytest.raises(lineal.LinealError, match=r"'ns\(z,3\)'. Did you mean 'ns\(z, 2\)'"):
        lineal.table(model, omit="ns(z,3),x")


def test_a_tiny_coefficient_has_its_errors_decimals():
    slope = lineal.fit(rows(), formula="y ~ x").summary().coefficients[1].coef
    flat = lineal.fit(rows().assign(y=rows().y - (slope + 4e-6) * rows().x), formula="y ~ x")
    (_, estimate), (_, error) = cells_of(lineal.table(flat, "html"))[3:5]
    assert estimate == "-0.0000" and re.fullmatch(r"\(0\.0\d{3}\)", error)


def test_a_small_coefficient_keeps_its_digits_and_its_stars_apart():
    data = rows().assign(x=rows().x * 1e7, z=rows().z * 1e3)
    model = lineal.fit(data, formula="y ~ x + z")
    text = lineal.table(model, "latex")
    assert re.search(r"x & \d\.\d\d" + re.escape(r"$\times10^{-8}$~$^{***}$"), text)
    assert f"z & {model.summary().coefficients[2].coef:.6f} " in text


def test_a_tiny_ratio_is_not_rounded_to_zero():
    model = lineal.fit(rows().assign(x=rows().x + 50), formula="sick ~ x")
    shown = cells_of(lineal.table(model, "html", ratios=True))[1][1].rstrip("*")
    assert shown == f"{model.summary().coefficients[0].odds_ratio:.2e}"


def test_baselines_are_named_for_each_model_where_they_differ():
    one, other = (lineal.fit(rows(), formula="y ~ g", reference={"g": g}) for g in "ab")
    assert lineal.table([one, one]).endswith("Baseline: g = a.\n")
    assert lineal.table([one, other]).endswith("Model 1: g = a.\nBaseline of Model 2: g = b.\n")
    assert "Baselines: pick = bus" in lineal.table(model_named("multinomial"))


def test_terms_that_every_penalty_dropped_have_no_row():
    lasso = lineal.fit(rows(), formula="y ~ x + t", penalty="lasso", alpha=0.4)
    assert [bool(row.coef) for row in lasso.summary().coefficients] == [True, True, False]
    assert "t" not in [row[0] for row in cells_of(lineal.table(lasso, "html"))]
    plain = lineal.fit(rows(), formula="y ~ t")
    assert ["t", "0"] in [row[:2] for row in cells_of(lineal.table([lasso, plain], "html"))]


@pytest.mark.parametrize(
    ("name", "format"), [("a.TEX", "latex"), ("a.md", "markdown"), ("a", "text")]
)
def test_the_format_follows_the_files_name(tmp_path, name, format):
    lineal.table(model_named("hc3"), output=tmp_path / name)
    assert (tmp_path / name).read_text("utf-8") == lineal.table(model_named("hc3"), format)


@pytest.mark.parametrize("name", ["a.xlsx", "a.docx", "a.json"])
def test_text_is_not_written_under_the_name_of_another_format(tmp_path, name):
    with pytest.raises(lineal.LinealError, match="give --format"):
        lineal.table(model_named("hc3"), output=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_html_reads_the_same_in_any_encoding():
    table = lineal.table({"임금": model_named("hc3")}, "html")
    names = [row[0] or row[1] for row in cells_of(table.encode().decode("cp1252"))]
    assert {"임금", "R²"} <= {*names}


@pytest.mark.parametrize("weights", [None, "w"])
def test_trials_and_weights_are_each_named(weights):
    model = lineal.fit(rows().assign(n=99), formula="count ~ x", trials="n", weights=weights)
    facts = {row[0]: row[-1] for row in cells_of(lineal.table(model, "html"))}
    assert (facts["Trials"], facts.get("Weights")) == ("n", weights)


def test_a_summary_and_an_answer_name_the_columns_of_clusters():
    model = model_named("two_way")
    for shown in (model.summary(), model.anova()):
        assert "of y, clustered by unit and year\n" in str(shown)


def test_many_models_keep_each_name_on_its_row():
    lines = lineal.table([model_named("hc3")] * 8).splitlines()
    assert len(next(line for line in lines if line.startswith("Intercept")).split()) == 9


def test_an_answer_is_set_as_it_prints():
    answer = model_named("hc3").means(rows(), "g", pairwise=True)
    printed = [re.split(r"\s{2,}", line) for line in str(answer).splitlines()]
    assert cells_of(lineal.table(answer, "html"))[:4] == [printed[3], *printed[5:8]]
    assert printed[5][0] == "b - a"
    assert pl.read_csv(lineal.table(answer, "csv").encode()).equals(answer.to_frame())


def test_an_answer_is_rounded_to_the_digits_asked_for():
    answer = model_named("hc3").means(rows(), "g", pairwise=True)
    header, first, *_ = cells_of(lineal.table(answer, "html", digits=3))
    cells, row = dict(zip(header, first, strict=True)), answer.rows[0]
    assert [cells["estimate"], cells["std err"]] == [f"{row[k]:#.3g}" for k in ("estimate", "se")]
    assert f" {cells['estimate']} " in lineal.table(answer, digits=3)
    anova = model_named("hc3").anova()
    assert f" {anova.rows[0]['statistic']:#.6g} " in lineal.table(anova, digits=6)
    assert lineal.table(answer, "csv", digits=3) == lineal.table(answer, "csv")


@pytest.mark.parametrize(
    "asked", [{"models": []}, {"models": [1]}, {"format": "word"}, {"ratios": True}, {"omit": "q"}]
)
def test_a_bad_table_is_refused(asked):
    with pytest.raises(lineal.LinealError, match=r"needs models|--format|--ratios|no column 'q'"):
        lineal.table(**{"models": model_named("hc3")} | asked)


def test_the_commands_give_what_python_does(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    rows().to_csv("rows.csv", index=False)
    model = lineal.fit("rows.csv", formula="y ~ x * g + z", save="large.json")
    small = lineal.fit("rows.csv", formula="y ~ x", save="small.json")
    at = {"x": [-1, 1], "z": 2}
    expected = {
        "test large.json x=z g[b] --level 0.9": model.test("x=z", "g[b]", level=0.9),
        "test large.json -Intercept/x": model.test("-Intercept/x"),
        "anova large.json": model.anova(),
        "anova large.json small.json": model.anova(small),
        "effects large.json rows.csv --of x --by h": model.effects("rows.csv", "x", by="h"),
        "means large.json rows.csv --of g --pairwise --at x=-1,1 --at z=2": model.means(
            "rows.csv", "g", pairwise=True, at=at
        ),
    }
    for line, answer in expected.items():
        assert run([*line.split(), "--json"]) == 0
        assert json.loads(capfd.readouterr().out) == answer.to_dict()
        assert run([*line.split(), "--format", "markdown"]) == 0
        assert capfd.readouterr().out == lineal.table(answer, "markdown")
    for kept in ("small.json", "rows.csv"):
        assert run(["effects", "small.json", "rows.csv", "--output", kept]) == 2
    assert run(["table", "small.json", "large.json", "--format", "latex"]) == 0
    assert capfd.readouterr().out == lineal.table({"small": small, "large": model}, "latex")
    assert run(["table", "small.json", "--output", "small.json"]) == 2
    assert lineal.load("small.json").summary() == small.summary()
