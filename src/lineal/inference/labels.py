"""From a schema to its terms as the formula has them, its baselines and its other labels."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import combinations

from lineal.inference.summary import Labels, WholeTerm
from lineal.terms.factors import Factor, Single, levels_in
from lineal.terms.schema import Product, Schema


def labels_of(
    schema: Schema,
    row_number: Callable[[int], int],
    time_order: Callable[[], str | None],
) -> Labels:
    """Those of a model of a table."""
    return Labels(
        schema.term_names,
        schema.target_name,
        tuple(schema.labels),
        whole_terms(schema),
        row_number,
        [factor.name for factor in schema.offsets],
        baselines_of(schema),
        None if schema.frequency else time_order,  # rows with copies are no series
        schema.trials,
        schema.clusters,
        _related(schema),
    )


def whole_terms(schema: Schema) -> list[WholeTerm]:
    """In the order of the coefficients. The powers of one column count as one factor."""
    members = defaultdict[frozenset[str], list[Product]](list)
    for product in schema.products:
        members[frozenset(map(_variable, product.effect))].append(product)
    positions = {key: [at for one in found for at in one.span] for key, found in members.items()}
    containing = defaultdict[frozenset[str], list[int]](list)
    for key, own in positions.items():
        for size in range(1, len(key)):
            for part in members.keys() & map(frozenset, combinations(key, size)):
                containing[part] += own
    return [
        WholeTerm(_name(found), own, containing[key], len(own) > 1 or bool(found[0].levels))
        for key, found in members.items()
        if (own := positions[key])
    ]


def baselines_of(schema: Schema) -> dict[str, str]:
    """The level of each category that the others are compared with."""
    return {
        factor.column: factor.label(level)
        for factor in levels_in(schema.factors)
        for level in {*schema.by_name[factor.column].levels} - {*factor.levels}
    }


def _related(schema: Schema) -> list[int]:
    plain = [one for one in schema.products if not one.levels]
    reads = [{name for factor in one.effect for name in factor.inputs} for one in plain]
    readers = Counter(name for names in reads for name in names)
    pairs = zip(plain, reads, strict=True)
    return [one.span.start for one, names in pairs if any(readers[name] > 1 for name in names)]


def _variable(factor: Factor) -> str:
    """What marginality goes by. `x` and `C(x)` differ."""
    return f"{type(factor).__name__} {factor.variable}"


def _name(products: list[Product]) -> str:
    factors = dict.fromkeys(factor for product in products for factor in product.effect)
    powers = Counter(factor.variable for factor in factors if isinstance(factor, Single))
    names = (
        f"poly({f.variable}, {powers[f.variable]})"
        if isinstance(f, Single) and powers[f.variable] > 1
        else f.name
        for f in products[0].effect
    )
    return ":".join(dict.fromkeys(names))
