"""Putting the user's own labels into a finished sheet, whichever builder made it."""

import re
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import replace

from paribus.plots.build.choices import label_of
from paribus.plots.panels import Band, Cells, Density, Layer, Panel, Ruler, Sheet, Texts

Rewrite = Callable[[str], str]

# Builders join names to other text with these, so a name is never mistaken for a word of a sentence.
_BEFORE = r"(^|, |: |\(| [×+<≤] | and | given | with | by | in | to | determines )"
_AFTER = r"(?=$|, |: | × | and | \(| [=≠≤≥<>−+] | is | in | not in | determines?\b)"
_BEFORE_OUTPUT = r"(^|, | of | for )"


def rewritten(sheet: Sheet, names: Rewrite, levels: Rewrite, rest: Rewrite) -> Sheet:
    """Pass each text of a sheet through one of three functions.

    `names` gets the texts that may name a feature or output, `levels` the names of levels, and `rest` the
    others.
    """

    def ruler(old: Ruler) -> Ruler:
        return replace(old, label=names(old.label), names=tuple(map(levels, old.names)))

    def layer(old: Layer) -> Layer:
        if isinstance(old, Cells):
            return old
        if isinstance(old, Texts):
            old = replace(old, texts=tuple(map(levels, old.texts)))
        rewrite = rest if isinstance(old, Band) else names
        return replace(old, style=replace(old.style, label=rewrite(old.style.label)))

    def density(old: Density) -> Density:
        return replace(old, label=rest(old.label))

    def panel(old: Panel) -> Panel:
        return replace(
            old,
            x=ruler(old.x),
            y=ruler(old.y),
            layers=tuple(map(layer, old.layers)),
            title=names(old.title),
            notes=tuple(map(names, old.notes)),
            density=old.density and density(old.density),
            other_densities=tuple(map(density, old.other_densities)),
            colours=old.colours and replace(old.colours, ruler=ruler(old.colours.ruler)),
            aside=tuple(map(rest, old.aside)),
        )

    return replace(
        sheet,
        title=names(sheet.title),
        panels=tuple(map(panel, sheet.panels)),
        footer=tuple(map(rest, sheet.footer)),
        interval=rest(sheet.interval),
    )


def relabelled(sheet: Sheet, labels: Mapping[Hashable, str], outputs: Mapping[Hashable, str]) -> Sheet:
    """Put the user's text in place of the names of features, levels and outputs.

    `outputs` maps each output to "", except that a model's only output maps to what plots call it, such as
    "prediction".
    """
    if not isinstance(labels, Mapping) or not all(isinstance(text, str) for text in labels.values()):
        raise TypeError(f"labels is {labels!r}; pass {{feature or output: text}}.")
    of_features = {label_of(key): text for key, text in labels.items() if not _is_output(key, outputs)}
    of_outputs: dict[str, str] = {}
    for key, text in labels.items():
        if key in outputs:
            spellings = [outputs[key]] if outputs[key] else [str(key), f"class {key}", f"output {key}"]
            of_outputs |= dict.fromkeys(spellings, text)
    # What is predicted ends a phrase: "effect on prediction", "probability of >50K".
    quantities = {name: labels[name] for name in outputs.values() if name in labels}
    quantities |= {name: of_outputs[name] for name in outputs.values() if name in of_outputs}
    feature = _replacer(of_features, _BEFORE, _AFTER)
    output = _replacer(of_outputs, _BEFORE_OUTPUT, r"(?=$| \()")
    quantity = _replacer(quantities, "( on | of )", r"(?=$| \()")
    phrase = _replacer(of_features, "(^Regions of )", "$")
    return rewritten(sheet, lambda text: quantity(output(phrase(feature(text)))), feature, str)


def _is_output(key: Hashable, outputs: Collection[Hashable]) -> bool:
    """A number may be both a column's position and a class, which are spelled apart: "x0" and "class 0"."""
    return key in outputs and label_of(key) == str(key)


def _replacer(texts: Mapping[str, str], before: str, after: str) -> Rewrite:
    if not texts:
        return str
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
    pattern = re.compile(f"{before}({choices}){after}")
    return lambda text: pattern.sub(lambda found: found[1] + texts[found[2]], text)
