"""Make a link of each public name in backticks, and code of any other text there."""

import importlib
import inspect
import pkgutil

from docutils import nodes
from sphinx.addnodes import pending_xref

import skmia


def find_targets():
    """Map each way of writing a public name to its entry in the reference."""
    packages = [
        m.name for m in pkgutil.iter_modules(skmia.__path__) if m.name[0] != "_"
    ]
    targets = {}
    # The packages come last, since a name that is in both is documented there.
    for module in ["skmia", *(f"skmia.{name}" for name in packages)]:
        for name in importlib.import_module(module).__all__:
            value, entry = (
                getattr(importlib.import_module(module), name),
                f"{module}.{name}",
            )
            if not callable(value):
                continue
            for ending in ["", *(f".{member}" for member in own_members(value))]:
                for written in (name, f"skmia.{name}", entry):
                    targets[written + ending] = entry + ending
    return targets


def own_members(value):
    members = inspect.getmembers(value) if inspect.isclass(value) else []
    return [
        name
        for name, member in members
        if name[0] != "_" and (isinstance(member, property) or is_ours(member))
    ]


def is_ours(member):
    return inspect.isroutine(member) and str(
        getattr(member, "__module__", "")
    ).startswith("skmia")


TARGETS = find_targets()


def name_role(name, rawtext, text, *_, **__):
    text = nodes.unescape(text, restore_backslashes=True)
    code = nodes.literal(rawtext, text)
    if text not in TARGETS:
        return [code], []
    link = pending_xref(
        "", code, refdomain="py", reftype="obj", reftarget=TARGETS[text]
    )
    return [link], []


def resolve_short_name(app, env, node, content):
    """Find the names under "See Also" that belong to another package."""
    if (target := TARGETS.get(node["reftarget"])) is None:
        return None
    page = node.get("refdoc", "reference")
    python = env.get_domain("py")
    return python.resolve_xref(env, page, app.builder, "obj", target, node, content)


def setup(app):
    app.add_role("name", name_role)
    app.connect("missing-reference", resolve_short_name)
    return {"parallel_read_safe": True}
