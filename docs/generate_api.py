"""Write docs/api.md from the docstrings of the public API: python docs/generate_api.py"""

import ast
import inspect
import re
import textwrap
from collections import Counter
from importlib import import_module
from pathlib import Path
from typing import Any

OUTPUT_PATH = Path(__file__).with_name("api.md")
INTRODUCTION = """\
<!-- Generated from the docstrings by `make docs`. Do not edit. -->

# Python API

The package `bnsl_cli` runs the same code as the commands.

```python
import bnsl_cli

frame = bnsl_cli.sample("asia", 2000, seed=1)
learned = bnsl_cli.learn(frame, "hc", score="bic", knowledge={"roots": ["smoke"]})
learned.save("asia-network")

model = bnsl_cli.load_model("asia-network")
print(model.query("lung", given={"xray": "yes"}).probabilities)
```

Import the functions from `bnsl_cli`. A class that it does not export describes a result, an argument that a plug-in
receives, or the keys of a dict.
"""
# Each entry is an exported name, or the path of an object below `bnsl_cli`.
SECTIONS = {
    "Learning": ["learn", "LearnedNetwork", "pipeline.latent.LatentVariable", "NetworkClassifier", "BnslError"],
    "Queries": [
        "load_model",
        "Model",
        "inference.query.QueryResult",
        "inference.explanation.Explanation",
        "inference.information.InformationRanking",
    ],
    "Effects": [
        "estimate_effect",
        "causal.result.EffectResult",
        "causal.result.Contrast",
        "causal.result.Alternative",
        "causal.result.Subgroup",
    ],
    "Networks and graphs": ["load_network", "networks.network.Network", "sample", "Graph", "graph_metrics"],
    "Experiments": ["load_results", "experiment.results.Results", "experiment.results.RunOutput"],
    "Plug-ins": [
        "algorithm",
        "Params",
        "core.problem.Problem",
        "core.run.Run",
        "check_algorithm",
        "core.algorithm.Algorithm",
    ],
    "Settings": [
        "reading.settings.TableSettings",
        "reading.settings.ColumnSettings",
        "networks.random.RandomNetworkSettings",
    ],
}
# The methods and properties of the classes that also have internal ones. Other classes show all documented ones.
PUBLIC_MEMBERS = {
    "Algorithm": (),
    "BnslError": (),
    "ColumnSettings": (),
    "Network": ("tables",),
    "Params": (),
    "Problem": ("family_score", "scores_with_each", "dependent_on", "graph"),
    "RandomNetworkSettings": (),
    "Results": ("runs", "failures", "outputs"),
    "Run": ("details", "steps", "record"),
    "TableSettings": (),
}
DEFINITION_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")
SIGNATURE_WIDTH = 100


def resolve_entry(entry: str) -> Any:
    """Return the object that an entry of SECTIONS names."""
    module_name, _, name = f"bnsl_cli.{entry}".rpartition(".")
    return getattr(import_module(module_name), name)


def render_docstring(docstring: str) -> list[str]:
    """Return the Markdown blocks of a docstring in numpydoc format."""
    summary, *parts = re.split(r"^(\w+)\n-{3,}\n", docstring, flags=re.MULTILINE)
    blocks = [summary.strip()]
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title in DEFINITION_SECTIONS:
            content = "\n".join(map(render_definition, re.split(r"\n(?=\S)", body.strip())))
        else:
            content = f"```text\n{body.strip()}\n```" if title == "Examples" else body.strip()
        blocks += [f"**{title}**", content]
    return blocks


def render_definition(definition: str) -> str:
    """Return a list item for a numpydoc `name : type` line and its indented description."""
    header, _, description = definition.partition("\n")
    name, _, annotation = header.partition(" : ")
    return render_item(name, annotation, description)


def render_item(name: str, annotation: str, description: str) -> str:
    """Return a list item. `annotation` and `description` may be empty."""
    label = f"- `{name}` ({annotation})" if annotation else f"- `{name}`"
    return f"{label}: {' '.join(description.split())}" if description else label


def render_signature(name: str, function: Any) -> str:
    """Return a code block with the signature of `function`, without `self` and annotations."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        # The repr of a set varies between processes, and that of a class is long.
        is_elided = parameter.default is not parameter.empty and isinstance(parameter.default, frozenset | type)
        default = ... if is_elided else parameter.default
        if parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    signature = f"{name}{inspect.Signature(parameters)}".replace("=Ellipsis", "=...")
    return f"```text\n{textwrap.fill(signature, SIGNATURE_WIDTH, subsequent_indent='    ')}\n```"


def parse_class_body(cls: type) -> list[ast.stmt]:
    """Return the statements in the definition of `cls`."""
    [definition] = ast.parse(inspect.getsource(cls)).body
    return definition.body


def render_fields(cls: type) -> list[str]:
    """Return a list item for each annotated field of `cls`, with the docstring below it."""
    statements = parse_class_body(cls)
    model_fields = getattr(cls, "model_fields", {})
    items = []
    for statement, following in zip(statements, [*statements[1:], None], strict=True):
        if isinstance(statement, ast.AnnAssign):
            name = statement.target.id
            annotation = f"`{ast.unparse(statement.annotation)}`"
            if name in model_fields and not model_fields[name].is_required():
                annotation += f", default={model_fields[name].get_default(call_default_factory=True)!r}"
            description = following.value.value if isinstance(following, ast.Expr) else ""
            items.append(render_item(name, annotation, description))
    return items


def render_class(cls: type) -> list[str]:
    """Return the Markdown blocks of a class, its fields and its public members."""
    blocks = render_docstring(inspect.getdoc(cls))
    if not {"**Parameters**", "**Attributes**"} & set(blocks) and (fields := render_fields(cls)):
        blocks += ["**Fields**", "\n".join(fields)]
    # The source has no members that a base class or a metaclass injects.
    declared_names = [
        node.name
        for node in parse_class_body(cls)
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_") and ast.get_docstring(node)
    ]
    for name in PUBLIC_MEMBERS.get(cls.__name__, declared_names):
        member = getattr(cls, name)
        blocks.append(f"#### {cls.__name__}.{name}")
        if callable(member):
            blocks.append(render_signature(name, member))
        blocks += render_docstring(inspect.getdoc(member))
    return blocks


def render_reference() -> str:
    """Return the text of docs/api.md."""
    contents = []
    anchor_counts = Counter()
    blocks = []
    for title, entries in SECTIONS.items():
        blocks.append(f"## {title}")
        links = []
        for item in map(resolve_entry, entries):
            name = item.__name__
            anchor = name.lower()
            # Markdown renderers number a repeated anchor, such as that of `algorithm` and `Algorithm`.
            suffix = f"-{anchor_counts[anchor]}" if anchor_counts[anchor] else ""
            anchor_counts[anchor] += 1
            links.append(f"[`{name}`](#{anchor}{suffix})")
            blocks.append(f"### {name}")
            if inspect.isclass(item):
                blocks += render_class(item)
            else:
                blocks += [render_signature(name, item), *render_docstring(inspect.getdoc(item))]
        contents.append(f"- **{title}:** {', '.join(links)}")
    return "\n\n".join([INTRODUCTION.strip(), "\n".join(contents), *blocks]) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_reference(), "utf-8", newline="\n")
