"""The formulas of patsy and formulaic, as terms.

Each factor is evaluated by its own library, with the state that it learned, on the columns that it names and
no others. Contrasts are multiplied into the coefficients, so a categorical factor is just its level.
"""

import ast
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from paribus.data.columns import Column
from paribus.models import opaque
from paribus.models.forest import Unreadable
from paribus.models.terms import Factor, LevelCodes, OnDistinct, Term, Terms

# A factor with its contrast matrix (its width, design columns); None for a factor of numbers.
_Coded = tuple[Factor, np.ndarray | None]
# A column on its own, or as the first argument of C; either may be quoted.
_DIRECT = re.compile(r"""(?:C\()?(?:Q\(['"](.*?)['"]\)|`(.*?)`|(\w+))(?:\)|,.*\))?""")
_ACROSS_ROWS = {
    *("average", "max", "mean", "median", "min", "percentile", "quantile", "std", "sum", "var"),
    *("bfill", "cumsum", "diff", "ffill", "lag", "qcut", "rank", "rolling", "shift", "zscore"),
}


class Formula:
    """The right-hand side of a fitted formula.

    `get_spec` gives patsy's `DesignInfo` or formulaic's `ModelSpec`. It is a function because patsy's cannot
    be pickled. `dtypes` has the training table's columns, with their dtypes where those are known.
    """

    def __init__(self, get_spec: Callable[[], Any], dtypes: Mapping[Hashable, Any]) -> None:
        self._get_spec, self._dtypes, self._spec = get_spec, dtypes, get_spec()
        self._is_patsy = hasattr(self._spec, "factor_infos")
        if self._is_patsy:
            self._names = {factor.name(): _names_in(factor.name()) for factor in self._spec.factor_infos}
        else:
            self._names = names_by_factor(self._spec)
        used = set().union(*self._names.values())
        self.columns = tuple(name for name in dtypes if name in used)
        for code, names in self._names.items():
            if names != {code}:  # a bare name, which need not be Python
                _refuse_looking_across_rows(code, self.columns)
        self._factors: dict[Any, Factor] = {}

    def levels(self) -> dict[int, tuple[Hashable, ...]]:
        """By position, those of the columns that are taken as categories just as they are."""
        if self._is_patsy:
            known = {factor.name(): info.categories for factor, info in self._spec.factor_infos.items()}
        else:
            known = {code: state.get("categories") for code, (_, state) in self._spec.encoder_state.items()}
        levels = {}
        for code, categories in known.items():
            direct = _DIRECT.fullmatch(code)
            name = code if direct is None else direct[1] or direct[2] or direct[3]
            if categories is not None and name in self.columns:
                levels[self.columns.index(name)] = opaque.labels(categories)
        return levels

    def terms(self, coefficients: np.ndarray, intercept: np.ndarray) -> Terms:
        """From the coefficients (design columns, sums). Raises Unreadable."""
        merged: dict[frozenset[Factor], Term] = {}
        used = 0
        for coded, scale in self._patsy_products() if self._is_patsy else self._formulaic_products():
            widths = [factor.width if matrix is None else matrix.shape[1] for factor, matrix in coded]
            own, used = coefficients[used : used + prod(widths)], used + prod(widths)
            if used > len(coefficients):
                break
            if not coded:
                intercept = intercept + scale * own[0]
                continue
            # In both libraries the first factor's columns vary fastest.
            table = scale * own.reshape(*widths, own.shape[1], order="F")
            for axis, (_, matrix) in enumerate(coded):
                if matrix is not None:
                    table = np.moveaxis(np.tensordot(matrix, table, (1, axis)), 0, axis)
            _merge(merged, Term.of([factor for factor, _ in coded], table))
        if used != len(coefficients):
            raise Unreadable("the terms of its formula do not match its coefficients")
        return Terms(intercept, terms=tuple(merged.values()))

    def _factor(
        self, code: str, evaluate: Callable[[pd.DataFrame], np.ndarray], width: int, coded: bool
    ) -> Factor:
        names = [name for name in self.columns if name in self._names[code]]
        if re.search(r"\.index\b", code):
            raise Unreadable(f"its formula's {code} reads the index")
        if not names:
            raise Unreadable(f"its formula's {code} is made of no column of its training table")
        if (code, width) not in self._factors:
            encode = OnDistinct(_OnFrame(evaluate, {name: self._dtypes[name] for name in names}))
            positions = tuple(map(self.columns.index, names))
            self._factors[code, width] = Factor(positions, encode, width, "levels" if coded else "numbers")
        return self._factors[code, width]

    def _patsy_products(self) -> Iterator[tuple[list[_Coded], float]]:
        for subterms in self._spec.term_codings.values():
            for subterm in subterms:
                coded: list[_Coded] = []
                for own in subterm.factors:
                    contrast = subterm.contrast_matrices.get(own)
                    matrix = None if contrast is None else contrast.matrix
                    width = self._spec.factor_infos[own].num_columns if matrix is None else len(matrix)
                    evaluate = partial(_evaluate_patsy, self._get_spec, own.name())
                    coded.append((self._factor(own.name(), evaluate, width, matrix is not None), matrix))
                yield coded, 1.0

    def _formulaic_products(self) -> Iterator[tuple[list[_Coded], float]]:
        for _, scoped_terms, column_names in self._spec.structure:
            for scoped in scoped_terms if column_names else ():
                coded = [self._formulaic_factor(own, column_names) for own in scoped.factors]
                if _is_tabmat(self._spec):  # whose levels vary faster than any numbers
                    coded.sort(key=lambda pair: not pair[0].coded)
                yield coded, float(scoped.scale)

    def _formulaic_factor(self, scoped: Any, column_names: Sequence[str]) -> _Coded:
        own = scoped.factor.factor
        _, state = self._spec.encoder_state.get(own.expr, (None, {}))
        if "categories" not in state:
            # A factor of several columns, such as a spline, names each with a field in brackets.
            fields = set(re.findall(rf"(?<!\w){re.escape(own.expr)}\[(.*?)\]", "\n".join(column_names)))
            evaluate = partial(_formulaic_numbers, self._spec, own, scoped.reduced)
            return self._factor(own.expr, evaluate, max(len(fields), 1), coded=False), None
        if _is_tabmat(self._spec):
            n_levels = len(state["categories"]) + state["add_missing_category"]
            matrix = np.eye(n_levels)[:, int(scoped.reduced) :]
        else:
            matrix = np.asarray(state["contrasts"].get_coding_matrix(reduced_rank=scoped.reduced), float)
        matrix = np.vstack([matrix, np.zeros(matrix.shape[1])])  # for a row that is in no column
        evaluate = partial(_formulaic_levels, self._spec, own, len(matrix) - 1)
        return self._factor(own.expr, evaluate, len(matrix), coded=True), matrix


def _merge(merged: dict[frozenset[Factor], Term], term: Term) -> None:
    """Add a term to the one of the same factors, if there is one."""
    if (earlier := merged.get(frozenset(term.factors))) is not None:
        axes = [*map(term.factors.index, earlier.factors), len(term.factors)]
        term = Term(earlier.factors, earlier.coefficients + term.coefficients.transpose(axes))
    merged[frozenset(term.factors)] = term


def _names_in(code: str) -> set[str]:
    """The variables that a factor's code reads, also those quoted with Q or backticks."""
    return _names_under(_parse(code))


def _parse(code: str) -> ast.AST:
    return ast.parse(re.sub("`(.*?)`", lambda name: f"Q({name[1]!r})", code).strip())


def _names_under(root: ast.AST) -> set[str]:
    nodes = list(ast.walk(root))
    calls = [node for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
    called = {call.func for call in calls}
    quoted = (argument for call in calls if ast.unparse(call.func) == "Q" for argument in call.args)
    return {
        *(node.id for node in nodes if isinstance(node, ast.Name) and node not in called),
        *(str(argument.value) for argument in quoted if isinstance(argument, ast.Constant)),
    }


def _refuse_looking_across_rows(code: str, columns: Sequence[Hashable]) -> None:
    """From the code, since comparing batches can miss it, as when each holds a column's highest value."""
    for call in ast.walk(_parse(code)):
        if not isinstance(call, ast.Call) or any(keyword.arg == "axis" for keyword in call.keywords):
            continue
        function = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
        if function.removeprefix("nan") in _ACROSS_ROWS and not _names_under(call).isdisjoint(columns):
            raise ValueError(
                f"model looks across rows: its formula's {code} takes {function} anew of each table. Use a "
                "transform that keeps what it learned, such as center(x), or write the number in."
            )


def names_by_factor(spec: Any) -> dict[str, set[str]]:
    """The variables that each factor of formulaic's spec reads."""
    factors = (factor for term in spec.formula for factor in term.factors)
    return {f.expr: {f.expr} if f.eval_method.value == "lookup" else _names_in(f.expr) for f in factors}


@dataclass(frozen=True, eq=False)
class _OnFrame:
    """The `Encode` made of a function of a pandas frame."""

    evaluate: Callable[[pd.DataFrame], np.ndarray]
    dtypes: Mapping[Hashable, Any]

    def __call__(self, columns: Sequence[Column]) -> np.ndarray:
        named = zip(self.dtypes.items(), columns, strict=True)
        with np.errstate(all="ignore"):
            return self.evaluate(
                pd.DataFrame({name: _series(column, dtype) for (name, dtype), column in named})
            )


def _series(column: Column, dtype: Any) -> pd.Series:
    series = pd.Series(column.values()).infer_objects()
    if isinstance(dtype, pd.CategoricalDtype):
        return series.where(series.isin(dtype.categories)).astype(dtype)
    are_levels = dtype is None and column.levels is not None and series.dtype != bool
    return series.astype("category") if are_levels else series


def _evaluate_patsy(get_spec: Callable[[], Any], code: str, frame: pd.DataFrame) -> np.ndarray:
    from patsy import NAAction
    from patsy.categorical import categorical_to_int

    info = next(info for factor, info in get_spec().factor_infos.items() if factor.name() == code)
    values = info.factor.eval(info.state, frame)
    if info.type == "categorical":
        return np.asarray(categorical_to_int(values, info.categories, NAAction(), origin=info.factor))
    return np.asarray(values, np.float64).reshape(len(frame), info.num_columns).T


def _is_tabmat(spec: Any) -> bool:
    return spec.materializer == "tabmat"


def _formulaic_numbers(spec: Any, factor: Any, reduced: bool, frame: pd.DataFrame) -> np.ndarray:
    materializer = spec.get_materializer(frame)
    evaluated = materializer._evaluate_factor(factor, spec, set())
    vectors = materializer._encode_evaled_factor(evaluated, spec, [], reduced_rank=reduced).values()
    if _is_tabmat(spec):
        vectors = (v.values.toarray() if hasattr(v.values, "toarray") else v.values for v in vectors)
    return np.array([np.asarray(vector, np.float64).ravel() for vector in vectors])


def _formulaic_levels(spec: Any, factor: Any, no_level: int, frame: pd.DataFrame) -> np.ndarray:
    materializer = spec.get_materializer(frame)
    evaluated = materializer._evaluate_factor(factor, spec, set())
    if _is_tabmat(spec):
        (vector,) = materializer._encode_evaled_factor(evaluated, spec, []).values()
        return np.where(vector.codes < 0, no_level, vector.codes)
    levels = spec.encoder_state[factor.expr][1]["categories"]
    return LevelCodes(levels, unseen=no_level).of(np.asarray(evaluated.values.__wrapped__, object))
