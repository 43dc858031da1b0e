"""An estimator as a notebook shows it."""

from html import escape

_LONGEST_VALUE = 200


def estimator_html(title: str, params: dict[str, object], fitted: bool) -> str:
    """The call that makes the estimator, which opens into a table of all its parameters."""
    rows = "".join(
        f"<tr><th>{escape(name)}</th><td><code>{_shown(repr(value))}</code></td></tr>"
        for name, value in params.items()
    )
    state = "fitted" if fitted else "not fitted"
    summary = f"<summary><code>{_shown(title)}</code> ({state})</summary>"
    return f"<details>{summary}<table>{rows}</table></details>"


def _shown(text: str) -> str:
    return escape(text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "…")
