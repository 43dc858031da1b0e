"""scikit-learn's estimator protocol, met without importing it until it asks."""

import inspect
import sys
from dataclasses import fields
from functools import cache
from typing import Any, ClassVar, NoReturn, Self

from lineal.errors import LinealError
from lineal.estimators.notebook import estimator_html
from lineal.rules import RULES, check_setting


class NotFittedError(LinealError, AttributeError):
    """The estimator has no model yet."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The class that is raised may have been made at run time, and then has no name to import.
        return _not_fitted, self.args


class _Requests(dict[tuple[str, str], Any]):
    """The alias asked for each method's argument. scikit-learn's `clone` clones these too."""

    def __sklearn_clone__(self) -> "_Requests":
        return _Requests(self)


class SklearnProtocol:
    """Subclasses are `@dataclass(eq=False, repr=False)`: their fields are their parameters."""

    _role: ClassVar[str]  # "regressor", "classifier" or "transformer"
    # The rule of each keyword that does not follow the rule of its own name, or a flag's. None
    # leaves a keyword, which may hold a list, to the code that reads it.
    _rules: ClassVar[dict[str, str | None]] = {}
    _metadata_request: _Requests

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in _parameters(type(self).__init__)}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments."""
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise LinealError(
                f"Invalid parameter {name!r} for {type(self).__name__}: use {', '.join(known)}."
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = _parameters(type(self).__init__)
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        return estimator_html(repr(self), self.get_params(), self.__sklearn_is_fitted__())

    def _check_keywords(self) -> None:
        kind: type = type(self)
        for name, default, rule in _ruled_keywords(kind):
            if (value := getattr(self, name)) is not default:
                check_setting(rule, value, name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_in_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            self._refuse_unfitted()

    def _refuse_unfitted(self, remedy: str = "Call fit first.") -> NoReturn:
        raise _not_fitted(f"This {type(self).__name__} is not fitted yet. {remedy}")

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        regressor = self._role == "regressor"
        supervised = self._role != "transformer"
        return utils.Tags(
            estimator_type=self._role if supervised else None,
            target_tags=utils.TargetTags(required=supervised, multi_output=regressor),
            input_tags=utils.InputTags(sparse=True),
            regressor_tags=utils.RegressorTags() if regressor else None,
            classifier_tags=utils.ClassifierTags() if self._role == "classifier" else None,
            transformer_tags=None if supervised else utils.TransformerTags(),
        )

    def get_metadata_routing(self) -> Any:
        """Which of `sample_weight` and `groups` a meta-estimator should pass to each method."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=self)
        asked: dict[tuple[str, str], bool | str | None]
        asked = {("fit", "groups"): _groups_request(getattr(self, "cv", None))}
        asked |= getattr(self, "_metadata_request", {})
        for method in ("fit", "partial_fit", "score", "transform", "inverse_transform"):
            for name in self._metadata_of(method):
                getattr(routing, method).add_request(param=name, alias=asked.get((method, name)))
        return routing

    def set_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's metadata routing for arguments of `fit`."""
        return self._ask_for("fit", aliases)

    def set_partial_fit_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's metadata routing for arguments of `partial_fit`."""
        return self._ask_for("partial_fit", aliases)

    def set_score_request(self, **aliases: bool | str | None) -> Self:
        """Ask scikit-learn's metadata routing for arguments of `score`."""
        return self._ask_for("score", aliases)

    def _ask_for(self, method: str, aliases: dict[str, Any]) -> Self:
        for name in aliases.keys() - set(self._metadata_of(method)):
            raise LinealError(f"{type(self).__name__}.{method} takes no {name!r}.")
        asked = {(method, name): alias for name, alias in aliases.items()}
        self._metadata_request = _Requests(getattr(self, "_metadata_request", {}) | asked)
        return self

    def _metadata_of(self, method: str) -> list[str]:
        function = getattr(type(self), method, None)
        return (
            [name for name in _parameters(function) if name not in ("X", "y")] if function else []
        )


def _groups_request(cv: object) -> bool | str | None:
    """An estimator asks for `groups` as its splitter does."""
    from sklearn.utils.metadata_routing import get_routing_for_object

    return get_routing_for_object(cv).split.requests.get("groups", False)


@cache
def _parameters(method: Any) -> dict[str, Any]:
    parameters = list(inspect.signature(method).parameters.values())[1:]
    named = (one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD))
    return {parameter.name: parameter.default for parameter in named}


@cache
def _ruled_keywords(kind: Any) -> list[tuple[str, object, str]]:
    """The name, default and rule of each keyword that has a rule."""
    ruled = []
    for keyword in fields(kind):
        usual = keyword.name if keyword.name in RULES else None
        if usual is None and isinstance(keyword.default, bool):
            usual = "flag"
        if rule := kind._rules.get(keyword.name, usual):
            ruled.append((keyword.name, keyword.default, rule))
    return ruled


def _not_fitted(*message: str) -> Exception:
    return _not_fitted_class(sklearn_class("NotFittedError", None))(*message)


@cache
def _not_fitted_class(theirs: Any) -> type[Exception]:
    return type("NotFittedError", (NotFittedError, theirs), {}) if theirs else NotFittedError


def sklearn_class(name: str, otherwise: Any = UserWarning) -> Any:
    """scikit-learn's error or warning where it is in use, so that it can catch or filter ours."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)
